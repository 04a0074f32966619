"""The interpreter's two routes agree on every kernel of the op table, in many dtypes.

The op table's own tests hold the interpreter and XLA to PyTorch. But the direct route promotes by rules of its own,
and the samples are mostly float64, so here each call that it takes is also traced.
"""

import contextlib

import jax
import numpy as np
import pytest
from op_table import ROWS, TOLERANCE, Case, skip_unless

import eagergrad as eg
from eagergrad._runtime import queue
from eagergrad._runtime.interpreter import direct, jaxprs
from eagergrad._runtime.interpreter.meter import Unsupported

pytestmark = [pytest.mark.op_table, pytest.mark.filterwarnings("ignore::UserWarning")]

DTYPES = [eg.float32, eg.bfloat16, eg.float16, eg.complex64, eg.int32, eg.uint8, eg.bool]


def difference(function, arrays, numbers, results):
    try:
        with jax.enable_x64(True):
            traced = jax.make_jaxpr(lambda *arguments: function(*arguments))(*arrays, *numbers)
    except Exception as error:
        return f"only the trace raises: {error!r}"
    if [(each.shape, each.dtype) for each in results] != [(e.shape, e.dtype) for e in traced.out_avals[: len(results)]]:
        return f"{[(each.shape, each.dtype) for each in results]} against {traced.out_avals}"
    with contextlib.suppress(Unsupported):
        expected = jaxprs.Routine(jaxprs.Graph(traced))(*arrays, *map(np.asarray, numbers))
        tolerance = max(TOLERANCE.get(each.dtype.name, 0) for each in (*arrays, *results))
        for result, reference in zip(results, expected, strict=False):
            wide = (np.asarray(each).astype(complex) for each in (result, reference))
            if not np.allclose(*wide, rtol=tolerance, atol=tolerance, equal_nan=True):
                return f"{result} against {reference}"
    return None


@pytest.fixture
def differences(monkeypatch, interpreted):
    """For each call that takes the direct route, how its trace differs, or None."""
    found, run = [], direct.run

    def compared(function, arrays, numbers):
        outcome = run(function, arrays, numbers)
        if outcome is not None:
            problem = difference(function, arrays, numbers, outcome[0])
            found.append(problem and f"{function.__self__.name} of {[each.dtype.name for each in arrays]}: {problem}")
        return outcome

    monkeypatch.setattr(direct, "run", compared)
    return found


def both_passes(case, tensors):
    with contextlib.suppress(RuntimeError, TypeError, ValueError, IndexError, AssertionError):
        outputs = case(tensors)
        queue.flush()
        case.pull_back(outputs, [each for each in tensors if each.requires_grad], case.cotangents(outputs))
        queue.flush()


@pytest.mark.costly(3)
@pytest.mark.parametrize("row", ROWS)
def test_the_direct_route_gives_what_the_trace_does(row, differences, every_sample):
    samples = [sample for sample in row.samples if sample.refusal is None]
    for number, sample in enumerate(samples):
        case = Case(eg, row, sample)
        both_passes(case, case.tensors)
        for dtype in DTYPES if every_sample or not number else DTYPES[:1]:
            differentiable = dtype.is_floating_point or dtype.is_complex
            converted = [
                each.detach().to(dtype).requires_grad_(each.requires_grad and differentiable)
                if each.dtype is eg.float64
                else each
                for each in case.tensors
            ]
            both_passes(case, converted)
    skip_unless(differences, "no kernel of the op takes the direct route")
    assert not list(filter(None, differences))
