"""Hooks on what the tape saves, and checkpointing."""

import weakref

import pytest
import torch as pytorch
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg

both_forms = pytest.mark.parametrize("reentrant", [True, False])


@matches_pytorch
def test_the_innermost_hooks_pack_and_unpack(torch):
    hooks, x, packed = torch.autograd.graph.saved_tensors_hooks, sample(torch, 2), []
    with hooks(lambda t: pytest.fail("outer hook"), print), hooks(lambda t: packed.append(t * 2), lambda _: packed[0]):
        y = x.sin()
    yield len(packed), torch.autograd.grad(y.sum(), x)
    with hooks(lambda t: t, lambda t: 3), pytest.raises(TypeError, match="expected to be a Tensor"):
        x.sin().sum().backward()
    with hooks(lambda t: t.mul_(2), lambda t: t), pytest.raises(RuntimeError, match="modifying its input in place"):
        x.clone().sin()


@matches_pytorch
def test_one_saved_tensor(torch):
    x = sample(torch, 2)
    y = (x * sample(torch, 2, grad=False)).exp()
    product = y.grad_fn.next_functions[0][0]
    yield y.grad_fn._saved_result, product._saved_self, product._saved_other
    raw = y.grad_fn._raw_saved_result
    assert isinstance(raw, torch.autograd.SavedTensor)
    raw.register_hooks(lambda t: t * 2, lambda t: t)
    yield outcome(raw.register_hooks, abs, abs), torch.autograd.grad(y.sum(), x)


@matches_pytorch
def test_save_on_cpu_to_second_order(torch):
    x = sample(torch, 2)
    with torch.autograd.graph.save_on_cpu():
        (first,) = torch.autograd.grad((x * x).exp().sum(), x, create_graph=True)
    yield first, torch.autograd.grad(first.sum(), x)


def test_save_on_cpu_returns_tensors_to_their_device():
    x = eg.tensor([2.0], device="cpu:1", requires_grad=True)
    with eg.autograd.graph.save_on_cpu():
        y = x * x
    packed = y.grad_fn._raw_saved_self.data
    y.backward()
    assert (str(packed[1].device), str(x.grad.device), x.grad.item()) == ("cpu", "cpu:1", 4)


@matches_pytorch
def test_disabling_hooks(torch):
    graph = torch.autograd.graph
    with graph.disable_saved_tensors_hooks("not here"), pytest.raises(RuntimeError, match="not here"):
        graph.save_on_cpu().__enter__()
    with graph.save_on_cpu(), pytest.raises(RuntimeError, match="not here"):
        graph.disable_saved_tensors_hooks("not here").__enter__()


@matches_pytorch
def test_allowing_and_declaring_writes(torch):
    graph, x = torch.autograd.graph, sample(torch, 2)
    with graph.allow_mutation_on_saved_tensors():
        y = x.clone()
        z = y * y
        y.sin_()
        yield torch.autograd.grad((z + y).sum(), x)
    y = x.exp()
    graph.increment_version(y)
    with pytest.raises(RuntimeError, match=r"which is output 0 of Exp, is at version 1; expected version 0"):
        y.sum().backward()


@pytest.mark.parametrize("torch", [eg, pytorch], ids=["old values here", "new values in PyTorch"])
def test_assigning_data_to_a_saved_tensor_that_is_not_a_weight(torch):
    x, factor = sample(torch), torch.tensor(2.0, dtype=torch.float64)
    y = x * factor
    factor.data = factor * 10
    assert torch.autograd.grad(y, x)[0].item() == (2 if torch is eg else 20)


@both_forms
@matches_pytorch
def test_checkpoint_recomputes(torch, reentrant):
    x, weight, calls = sample(torch, 2), sample(torch, 2, seed=1), []

    def block(x, scale):
        calls.append(torch.is_grad_enabled())
        return (x * weight).tanh() * scale, "text", x.detach() > 0

    def outer(x):
        return torch.utils.checkpoint.checkpoint(block, x.sin(), 3, use_reentrant=reentrant)[0].exp()

    y = torch.utils.checkpoint.checkpoint(outer, x, use_reentrant=reentrant)
    y.sum().backward()
    yield y, calls, x.grad, weight.grad


@both_forms
@matches_pytorch
def test_checkpoint_replays_random_numbers(torch, reentrant):
    def run(wrapped):
        torch.manual_seed(0)
        x = sample(torch, 16)
        y = wrapped(lambda x: torch.nn.functional.dropout(x, 0.5).sin(), x)
        between = torch.rand(2)
        y.sum().backward()
        return x.grad.tolist(), between.tolist(), torch.rand(2).tolist()

    assert run(lambda f, x: torch.utils.checkpoint.checkpoint(f, x, use_reentrant=reentrant)) == run(lambda f, x: f(x))


@both_forms
@matches_pytorch
def test_checkpoint_sequential(torch, reentrant):
    x, steps = sample(torch, 2), [torch.sin, torch.exp, torch.tanh, torch.sin, torch.exp]
    torch.utils.checkpoint.checkpoint_sequential(steps, 2, x, use_reentrant=reentrant).sum().backward()
    yield x.grad


@matches_pytorch
def test_only_the_new_checkpoint_serves_grad(torch):
    checkpoint, x = torch.utils.checkpoint.checkpoint, sample(torch, 2)
    (first,) = torch.autograd.grad(checkpoint(torch.sin, x, use_reentrant=False).sum(), x, create_graph=True)
    yield torch.autograd.grad(first.sum(), x)
    with pytest.raises(RuntimeError, match="incompatible with .grad"):  # noqa: RUF043
        torch.autograd.grad(checkpoint(torch.sin, x, use_reentrant=True).sum(), x)


@matches_pytorch
def test_checkpoint_notices_another_computation(torch):
    sizes = iter([2, 1])
    y = torch.utils.checkpoint.checkpoint(lambda x: x[: next(sizes)].sin(), sample(torch, 2), use_reentrant=False)
    with pytest.raises(torch.utils.checkpoint.CheckpointError, match="have different metadata"):
        y.sum().backward()


@both_forms
def test_checkpoint_frees_activations(reentrant):
    storages = []

    def block(x):
        hidden = x.exp()
        storages.append(weakref.ref(hidden._storage))
        return hidden.sin()

    y = eg.utils.checkpoint.checkpoint(block, sample(eg, 2), use_reentrant=reentrant)
    assert storages[0]() is None
    y.sum().backward()
    assert [reference() for reference in storages] == [None, None]
