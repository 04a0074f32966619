"""Every row of the op table in float16 and bfloat16: sums keep growing, and results stay close to float64's."""

import itertools

import jax
import numpy as np
import pytest
import torch
from op_table import ROWS, Case, dtype_name, equations, skip_unless, skip_unless_traceable, smooth_samples
from torch.utils.flop_counter import FlopCounterMode

import eagergrad as eg
from eagergrad._core.trace import TraceScope

pytestmark = [
    pytest.mark.op_table,
    pytest.mark.parametrize("row", ROWS),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

HALVES = {"bfloat16": 2**-7, "float16": 2**-10}  # the gap between 1 and the next number
COPIES = 4096  # ones stop adding up at 256 in bfloat16, and at 2048 in float16
ROUNDINGS = 4  # how many such gaps an error may span, relative to the largest element of its tensor
# Copies are ties, among which these ops may choose freely, so their reference is our own float64.
BREAKING_TIES = {"sort", "argsort", "topk", "kthvalue", "mode", "median", "nanmedian"}
RANDOM = {"multinomial"}  # its samples have one possible outcome only until they are copied
ACCUMULATING = {"scatter-add", "scatter-mul", "reduce_sum", "reduce_prod", "reduce_window_sum", "cumsum", "cumprod"}
NO_HALF_PRECISION = "the samples have no floating tensor, or PyTorch has no real half-precision result for them"


def is_real_float(tensor):
    return tensor.dtype.is_floating_point


def as_array(tensor):
    wide = tensor.detach().to_dense() if tensor.is_sparse else tensor.detach()
    return (wide if wide.dtype.is_complex else wide.double()).clone().numpy(force=True)


def real_samples(row, samples):
    """There is no complex half precision, so complex arguments stand for their real parts."""
    for sample in samples:
        tensors = Case(torch, row, sample).tensors
        if any(each.numel() and (is_real_float(each) or each.dtype.is_complex) for each in tensors):
            yield sample, [each.detach().real.requires_grad_(each.requires_grad) for each in tensors]


def positive_like(framework, tensor):
    """A cotangent whose sums grow."""
    values = 0.5 + np.arange(tensor.numel()).reshape(tuple(tensor.shape)) % 7 / 8
    return framework.tensor(values, dtype=tensor.dtype)


def run(framework, row, sample, tensors, dtype, order=1):
    """The results with all floating tensors in `dtype`, then the gradients up to this order."""

    def converted(tensor):
        wanted = getattr(framework, dtype if is_real_float(tensor) else dtype_name(tensor))
        values = as_array(tensor) if is_real_float(tensor) else tensor.numpy()
        return framework.tensor(values, dtype=wanted, requires_grad=tensor.requires_grad)

    case, tensors = Case(framework, row, sample), list(map(converted, tensors))
    leaves = [each for each in tensors if each.requires_grad]
    results = latest = case(tensors)
    for remaining in reversed(range(order)):
        latest = [each for each in latest if each.requires_grad]
        cotangents = [positive_like(framework, each).requires_grad_(remaining > 0) for each in latest]
        latest = case.pull_back(latest, leaves, cotangents, create_graph=remaining > 0)
        results, leaves = results + latest, leaves + cotangents
    return results


def pytorch_results(row, sample, tensors, dtype, order=1):
    """None if PyTorch refuses these arguments."""
    try:
        return run(torch, row, sample, tensors, dtype, order)
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
        return None


def tiled(tensors, axes, copies):
    """`axes` holds pairs of a tensor's number and one of its dims."""
    return [
        each.detach()
        .tile([copies if (number, dim) in axes else 1 for dim in range(each.ndim)])
        .requires_grad_(each.requires_grad)
        for number, each in enumerate(tensors)
    ]


def costs(row, sample, tensors):
    """The arithmetic of both passes, then the size of each result. None if PyTorch refuses the call."""
    with FlopCounterMode(display=False) as counter:
        results = pytorch_results(row, sample, tensors, "float64")
    return results and [counter.get_total_flops(), *(each.numel() for each in results)]


def axes_to_grow(row, sample, tensors):
    """The sets of dims that can grow together at no more than linear cost, those that repeat an index first."""
    numbers = range(len(tensors))
    groups = [number for number in numbers if not is_real_float(tensors[number])], numbers[1:], numbers, numbers[:1]
    if row.name.startswith("conv"):  # XLA's time can grow with the square of a filter's length
        groups = (numbers[:1],)
    sizes = sorted({size for each in tensors for size in each.shape if size}, reverse=True)
    choices = [lambda shape, dim: dim == len(shape) - 1, lambda shape, dim: dim == 0]
    choices += [lambda shape, dim, size=size: shape[dim] == size for size in sizes]
    candidates = dict.fromkeys(
        frozenset((n, dim) for n in group for dim in range(tensors[n].ndim) if chooses(tensors[n].shape, dim))
        for group, chooses in itertools.product(groups, choices)
    )
    for axes in filter(None, candidates):
        before = costs(row, sample, tiled(tensors, axes, 4))
        after = before and costs(row, sample, tiled(tensors, axes, 8))
        if after and len(before) == len(after) and np.all(np.array(after) <= 2.5 * np.array(before)):
            yield axes


def error_of(result, exact, dtype):
    """In gaps between neighbouring numbers at the largest element. Values past the dtype's range are left out."""
    result, exact = as_array(result), as_array(exact)
    assert result.shape == exact.shape
    kept = abs(exact) < torch.finfo(getattr(torch, dtype)).max / 2
    return abs(result[kept] - exact[kept]).max(initial=0) / abs(exact[kept]).max(initial=1) / HALVES[dtype]


def long_run(row, sample, tensors, dtype):
    """The tensors, grown if they can be, and our results for them."""
    for axes in axes_to_grow(row, sample, tensors):
        large = tiled(tensors, axes, COPIES)
        try:
            return large, run(eg, row, sample, large, dtype)
        except (RuntimeError, ValueError) as error:
            with pytest.raises(type(error)):  # only for a mistake that PyTorch overlooks, such as unsorted bin edges
                run(eg, row, sample, large, "float64")
    return tensors, run(eg, row, sample, tensors, dtype)


@pytest.mark.costly(3)
def test_long_tensors_stay_close_to_float64(row, every_sample):
    skip_unless(row.name not in RANDOM, "its results are random")
    samples, compared = real_samples(row, smooth_samples(row, every_sample)), 0
    dtypes = list(HALVES) if every_sample else [row.rng().choice(list(HALVES))]
    for (sample, tensors), dtype in itertools.product(samples, dtypes):
        rounded = [
            each.detach().to(getattr(torch, dtype)).requires_grad_(each.requires_grad) if is_real_float(each) else each
            for each in tensors
        ]
        theirs = pytorch_results(row, sample, rounded, dtype)
        if not theirs or not pytorch_results(row, sample, rounded, "float64"):
            continue
        if torch.complex32 in [each.dtype for each in theirs]:
            continue
        large, ours = long_run(row, sample, rounded, dtype)
        exact = run(eg if row.name in BREAKING_TIES else torch, row, sample, large, "float64")
        assert list(map(dtype_name, ours)) == list(map(dtype_name, theirs))
        errors = [error_of(*pair, dtype) for pair in zip(ours, exact, strict=True)]
        assert all(error <= ROUNDINGS for error in errors), (row.name, dtype, [each.shape for each in large], errors)
        compared += 1
    skip_unless(compared, NO_HALF_PRECISION)


def accumulates_in_half(equation):
    if equation.primitive.name not in ACCUMULATING:
        return False
    operand, result = equation.invars[0].aval, equation.outvars[0].aval
    only_drops_dims = equation.primitive.name == "reduce_sum" and operand.size == result.size
    return result.dtype.name in HALVES and not only_drops_dims


@pytest.mark.costly(4)
def test_nothing_accumulates_in_half_precision(row, every_sample):
    """Sizes that an option sets do not grow with the tensors, so look at the traced program too."""
    skip_unless_traceable(row)
    samples, inspected = [sample for sample in row.samples if sample.refusal is None], 0
    for sample, tensors in real_samples(row, samples if every_sample else samples[:1]):
        orders = (2, 1) if every_sample else (1,)
        order = next((n for n in orders if pytorch_results(row, sample, tensors, "bfloat16", n)), None)
        if order is None:
            continue

        def program(sample=sample, tensors=tensors, order=order):
            with TraceScope():
                run(eg, row, sample, tensors, "bfloat16", order)

        with jax.enable_x64(True):
            traced = jax.make_jaxpr(program)()
        assert not list(filter(accumulates_in_half, equations(traced.jaxpr)))
        inspected += 1
    skip_unless(inspected, NO_HALF_PRECISION)
