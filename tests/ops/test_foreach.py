"""The `_foreach_*` functions."""

import pytest
import torch
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg
from eagergrad._ops import foreach

NAMES = sorted({name.removeprefix("_foreach_").rstrip("_") for name in dir(torch) if name.startswith("_foreach_")})


def tensors(torch, seed=0, grad=False):
    """Between 0 and 1, where every op is defined."""
    return [sample(torch, *shape, seed=seed, grad=False).sigmoid().requires_grad_(grad) for shape in ((2, 2), (3, 3))]


def calls(torch, name, grad):
    """Each form of the arguments that follow the list."""
    first, second = tensors(torch, 1, grad), tensors(torch, 2, grad)
    half = torch.tensor(0.5, dtype=torch.float64)
    binary = [((first,), {}), ((0.5,), {}), (([0.5, 2],), {})]
    by_tensor = ((half.clone().requires_grad_(grad),), {})
    fused = [((first, second, *value), {}) for value in ((), (2,), ([2, 0.5],), (torch.tensor([2, 0.5]),))]
    forms = {
        "add": [*binary, ((first,), {"alpha": 2}), (by_tensor[0], {"alpha": 2}), ((), {"scalar": 3})],
        "sub": [*binary, ((first,), {"alpha": 2})],
        **{name: [*binary, by_tensor] for name in ("mul", "div")},
        **dict.fromkeys(("clamp_max", "clamp_min", "maximum", "minimum", "pow"), binary),
        **{name: [*fused, ((first, second), {"value": 3})] for name in ("addcmul", "addcdiv")},
        "lerp": [((second, *args), {}) for args, _ in binary] + [((second, half), {})],
        "copy": binary[:1],
        "mm": binary[:1],
        **{name: [((), {}), ((1,), {}), ((), {"ord": 3})] for name in ("norm", "powsum")},
    }
    return forms.get(name, [((), {})])


def test_every_name_of_pytorch_is_there():
    assert sorted(foreach.__all__) == [name for name in dir(torch) if name.startswith("_foreach_")]


@pytest.mark.parametrize("name", NAMES)
@matches_pytorch
def test_values_in_every_form(torch, name):
    for args, options in calls(torch, name, grad=False):
        for function in (getattr(torch, f"_foreach_{name}{suffix}", None) for suffix in ("", "_")):
            if function is not None:
                inputs = tensors(torch)
                result = function(inputs, *args, **options)
                yield type(result).__name__, result is inputs, result, inputs, [each._version > 0 for each in inputs]


@pytest.mark.parametrize("name", ["add", "add_", "addcdiv", "addcmul_", "exp_", "lerp_", "maximum", "mul_", "pow"])
@matches_pytorch
def test_gradients(torch, name):
    for args, options in calls(torch, name.rstrip("_"), grad=True)[:3]:  # PyTorch cannot differentiate packed numbers
        leaves = tensors(torch, grad=True)
        results = getattr(torch, f"_foreach_{name}")([each.clone() for each in leaves], *args, **options)
        yield torch.autograd.grad(sum(each.square().sum() for each in results), leaves)


@matches_pytorch
def test_a_number_to_the_power_of_a_list_and_mixed_dtypes(torch):
    mixed = [torch.tensor([1, 2]), torch.tensor([0.5, 3.0], dtype=torch.float64)]
    yield torch._foreach_pow(2.0, mixed), torch._foreach_mul(mixed, 1.5), torch._foreach_maximum(mixed, 1.5)


@matches_pytorch
def test_bad_arguments(torch):
    x = tensors(torch)
    for args in (([], 1), (x, x[:1]), (x, [1.0]), (x, x[0]), (x, "1"), (x[0], 1), ([1.0], 1), (x,), (x, x, 2)):
        yield outcome(torch._foreach_add, *args)
    yield outcome(torch._foreach_mul, x, x, alpha=2), outcome(torch._foreach_addcmul, x, x, x, torch.ones(2, 1))


@pytest.mark.parametrize(
    ("last", "other", "message"),
    [
        (lambda: eg.ones(2, requires_grad=True), eg.ones(2), "leaf Variable"),
        (lambda: eg.ones(2, dtype=eg.int64), eg.ones(2), "can't be cast"),
        (lambda: eg.ones(2), eg.ones(3), "must match"),
        (lambda: eg.ones(1), eg.ones(2), "broadcast shape"),
        (lambda: eg.ones(1).expand(2), eg.ones(2), "single memory location"),
        (eg.inference_mode()(lambda: eg.ones(2)), eg.ones(2), "inference tensor"),
    ],
)
def test_a_refused_write_changes_nothing(last, other, message):
    for _ in range(2):  # the second time, what is known of earlier calls is in use
        first = eg.ones(2)
        with pytest.raises(RuntimeError, match=message):
            eg._foreach_add_([first, last()], [eg.ones(2), other])
        assert (first.tolist(), first._version) == ([1, 1], 0)


def test_a_write_that_cannot_save_its_operand_changes_nothing():
    first, last = (eg.ones(2, requires_grad=True).clone() for _ in range(2))
    eg._foreach_mul_([first, last], [eg.ones(2), eg.ones(2)])
    with pytest.raises(RuntimeError, match="Inference tensors cannot be saved"):
        eg._foreach_mul_([first, last], [eg.zeros(2), eg.inference_mode()(eg.ones)(2)])
    assert first.tolist() == [1, 1]


def test_a_number_that_is_too_large_is_refused_after_small_ones_have_passed():
    targets = [eg.zeros(1), eg.zeros(1, dtype=eg.float16)]
    eg._foreach_clamp_min_(targets, 1.0)
    with pytest.raises(RuntimeError, match="overflow"):
        eg._foreach_clamp_min_(targets, 1e9)
    assert [each.item() for each in targets] == [1, 1]


def test_writes_are_part_of_a_compiled_step():
    averages = [eg.zeros(2), eg.zeros(3)]
    step = eg.compile(lambda values: eg._foreach_lerp_(averages, values, 0.5) and None, fullgraph=True)
    for _ in range(3):
        step([eg.ones(2), eg.ones(3)])
    assert averages[1].tolist() == [0.875] * 3
