"""`swap_tensors`, and the `__future__` flags that choose how parameters are converted, beside PyTorch."""

import contextlib
import weakref

import pytest
from side_by_side import matches_pytorch, outcome


@contextlib.contextmanager
def future(torch, kind):
    choose = getattr(torch.__future__, f"set_{kind}_module_params_on_conversion")
    choose(True)
    try:
        assert getattr(torch.__future__, f"get_{kind}_module_params_on_conversion")()
        yield
    finally:
        choose(False)


@matches_pytorch
def test_swapping_leaves_only_the_identity(torch):
    first, second = torch.nn.Parameter(torch.ones(2)), torch.arange(3)
    first.grad, second.note = torch.zeros(2), "second"
    torch.utils.swap_tensors(first, second)
    (second * 3).sum().backward()
    yield [(each, type(each).__name__, each.grad, dict(vars(each))) for each in (first, second)]
    watcher = weakref.ref(first)
    yield outcome(torch.utils.swap_tensors, first, second), watcher()


@matches_pytorch
def test_a_graph_from_before_a_swap_is_refused(torch):
    x = torch.ones(2, requires_grad=True)
    loss = x.sum()
    torch.utils.swap_tensors(x, torch.zeros(2, requires_grad=True))
    with pytest.raises(RuntimeError, match="poisoned by swap_tensors"):
        loss.backward()


@pytest.mark.parametrize("kind", ["overwrite", "swap"])
@pytest.mark.parametrize("target", ["double", "meta", "cpu"])
@matches_pytorch
def test_the_flags_decide_what_older_references_see(torch, kind, target):
    model = torch.nn.PReLU()
    weight = model.weight
    weight.grad = torch.ones(1)
    with future(torch, kind):
        model.double() if target == "double" else model.to(target)
    yield model.weight is weight, [(each.dtype, each.device) for each in (weight, model.weight, model.weight.grad)]


@pytest.mark.parametrize("assign", [False, True])
@matches_pytorch
def test_loading_by_swapping_keeps_the_parameter(torch, assign):
    model = torch.nn.PReLU()
    weight = model.weight
    with future(torch, "swap"):
        model.load_state_dict({"weight": torch.ones(1).double()}, assign=assign)
    yield model.weight is weight, weight, type(weight).__name__


@matches_pytorch
def test_conversions_check_their_arguments(torch):
    x = torch.ones(2)
    yield outcome(x.type_as, None), outcome(x.float, 1), outcome(x.contiguous, 1), outcome(x.clone, memory_format=1)
    yield outcome(x.add, None), outcome(torch.eq, x, None)
