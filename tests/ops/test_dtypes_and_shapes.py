"""Ops on other dtypes and shapes than those of their rows: half precision, integers, complex, empty and 0-dim."""

import dataclasses

import jax
import numpy as np
import pytest
import torch
from op_table import Case, dtype_name
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg
from eagergrad._core.trace import TraceScope
from eagergrad._samples import table
from eagergrad._samples.rows import Data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def rows_of(*families):
    return [pytest.param(row, id=row.name) for name in families for row in table()[name] if row.traceable]


def altered(sample, change):
    def convert(value):
        if isinstance(value, Data):
            return change(value)
        return type(value)(map(convert, value)) if isinstance(value, list | tuple) else value

    return sample._replace(args=convert(sample.args), kwargs={k: convert(v) for k, v in sample.kwargs.items()})


def types_of(tensors):
    return [(dtype_name(each), tuple(each.shape)) for each in tensors]


def assert_same_types(row, sample):
    """Wherever PyTorch takes the call. It is only traced here, so that nothing compiles."""
    try:
        expected = types_of(Case(torch, row, sample)())
    except (RuntimeError, TypeError, IndexError, ValueError):
        return False
    case, seen = Case(eg, row, sample), []

    def traced():
        with TraceScope():
            seen.extend(types_of(case()))

    jax.eval_shape(traced)
    assert seen == expected, types_of(case.tensors)
    return True


def as_dtype(dtype):
    def change(data):
        if data.dtype not in ("float64", "complex128"):
            return data
        return Data(lambda rng: np.nan_to_num(np.real(data.make(rng)), posinf=9, neginf=0), dtype, grad=False)

    return change


@pytest.mark.parametrize(
    "row", rows_of("pointwise", "special", "reductions", "sorting", "shaping", "scattering", "linalg")
)
def test_result_dtypes_match_pytorch(row):
    dtypes = ("bool", "int32", "bfloat16", "float32", "complex64")
    assert sum(assert_same_types(row, altered(row.samples[0], as_dtype(dtype))) for dtype in dtypes)


@pytest.mark.parametrize("row", rows_of("pointwise"))
def test_elementwise_ops_take_empty_and_zero_dim_tensors(row):
    def resized(shape):
        def resize(values):
            return np.resize(values, shape) if np.ndim(values) else values

        return lambda data: dataclasses.replace(data, make=lambda rng: resize(data.make(rng)))

    for shape in ((), (0, 3)):
        assert assert_same_types(row, altered(row.samples[0], resized(shape)))


@pytest.mark.parametrize(
    "name",
    [
        "sum",
        "mean",
        "prod",
        "var",
        "logsumexp",
        "amax",
        "max",
        "argmin",
        "any",
        "cumprod",
        "cummax",
        "sort",
        "median",
        "mode",
    ],
)
@matches_pytorch
def test_reductions_of_empty_and_zero_dim_tensors(torch, name):
    def with_gradient(x, dim):
        results = getattr(torch, name)(x, dim)
        first = results[0] if isinstance(results, tuple) else results
        return results, first.requires_grad and torch.autograd.grad(first, x, torch.ones_like(first))[0].detach()

    for shape, dim in (((), -1), ((), 1), ((0, 2), 0), ((0, 2), 1)):
        yield outcome(with_gradient, sample(torch, *shape), dim)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@matches_pytorch
def test_half_precision_accumulates_in_single(torch, dtype):
    ones = torch.ones(3000, dtype=getattr(torch, dtype))
    yield ones.sum(), ones.mean(), ones.cumsum(0)[-1], ones @ ones, (ones * 200).norm(), (ones * 300).logsumexp(0)
    yield (torch.arange(3000) % 2 * 300).to(ones.dtype).var()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", ["tanh", "sigmoid", "erf", "lgamma", "square", "std", "prod", "amax"])
@matches_pytorch
def test_half_precision_values_and_gradients(torch, name, dtype):
    x = sample(torch, 5, dtype=dtype)
    result = getattr(torch, name)(x)
    yield result, torch.autograd.grad(result, x, torch.ones_like(result))


@matches_pytorch
def test_a_number_is_not_rounded_to_half_precision_first(torch):
    small = torch.tensor([1e-3], dtype=torch.float16)
    yield small * 1e5, (small * 1e4) / 1e5


@matches_pytorch
def test_operands_of_different_dtypes_get_gradients_of_their_own(torch):
    operands = [sample(torch, 2, dtype=dtype) for dtype in ("bfloat16", "float32", "complex128")]
    result = operands[0] * operands[1] + operands[2]
    yield result, torch.autograd.grad(result.abs().sum(), operands)


@matches_pytorch
def test_narrow_integers_wrap_around(torch):
    small = torch.tensor([250, 3], dtype=torch.uint8)
    yield small + 10, small - 5, small * small, -small, small + torch.tensor([1, 1], dtype=torch.int8), ~small
    yield small // 7, small % 7, small >> 1, small / 2, small == 250, small.sum(dtype=torch.uint8)


@pytest.mark.parametrize("name", ["ceil", "erf", "sign", "max", "argmax", "sort", "median", "lgamma"])
@matches_pytorch
def test_ops_that_need_an_order_refuse_complex_numbers(torch, name):
    with pytest.raises((RuntimeError, ValueError)):
        getattr(torch, name)(torch.tensor([1j, 2]))


@matches_pytorch
def test_scatters_of_booleans(torch):
    target, index = torch.tensor([True, False, False]), torch.tensor([0, 1, 1])
    source = torch.tensor([True, True, False])
    yield target.scatter_add(0, index, source), target.index_add(0, index, source)
    yield target.scatter_reduce(0, index, source, "prod"), target.scatter(0, index, True, reduce="add")
