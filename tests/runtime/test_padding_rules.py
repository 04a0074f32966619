"""The masking rules give what the primitives do, on every kernel of the op table, whatever the pads hold.

A sample has one set of shapes. So each of its sizes in turn is declared to be changing, and then all of them.
"""

import collections
import contextlib

import jax
import numpy as np
import pytest
from op_table import ROWS, TOLERANCE, Case

import eagergrad as eg
from eagergrad._runtime import call, queue
from eagergrad._runtime.interpreter import jaxprs
from eagergrad._runtime.interpreter.meter import Unsupported
from eagergrad._runtime.padding import operand, program
from eagergrad._runtime.padding.families import Pattern
from eagergrad._runtime.padding.outline import Outline

pytestmark = [pytest.mark.op_table, pytest.mark.filterwarnings("ignore::UserWarning")]


def poison(dtype):
    return np.array(np.nan if jax.numpy.issubdtype(dtype, np.inexact) else 1).astype(dtype)


def evaluate(traced, arguments):
    """On NumPy if it can be, which takes a tenth of the time."""
    arguments = [np.asarray(each, type.dtype) for each, type in zip(arguments, traced.in_avals, strict=True)]
    with contextlib.suppress(Unsupported), np.errstate(all="ignore"):
        return jaxprs.Routine(jaxprs.Graph(traced))(*arguments)
    with jax.enable_x64(True):
        return jax.jit(lambda *given: jax.core.eval_jaxpr(traced.jaxpr, traced.consts, *given))(*arguments)


def patterns(outline, one_by_one):
    constants = [each for each in outline.graph.constants if each is not None]
    sizes = set(outline.sizes) - {0, 1} - {size for each in constants for size in each.shape}
    choices = [sizes] + [{size} for size in sorted(sizes) if len(sizes) > 1]
    for changing in filter(None, choices if one_by_one else choices[:1] + choices[-1:] * (len(choices) > 1)):
        numbers = outline.numbers if len(changing) == 1 < len(sizes) else [None] * len(outline.numbers)
        yield Pattern(tuple(None if size in changing else size for size in outline.sizes), tuple(numbers))


def compare(exact, arrays, numbers, one_by_one, outcomes):
    try:
        outline = Outline(exact.trace())
    except operand.NoRule:
        return
    expected = evaluate(exact.trace(), [*arrays, *numbers])
    tolerance = max(TOLERANCE.get(each.dtype.name, 0) for each in (*arrays, *expected))
    for pattern in patterns(outline, one_by_one):
        layout, own = program.lay_out(outline, pattern)
        try:
            padded = program.Program(exact, outline, layout, own)
            traced = padded.trace()
        except (operand.NoRule, TypeError, ValueError):
            outcomes["refused"] += 1
            continue
        operands = [np.full(type.shape, poison(type.dtype)) for type in padded.arrays]
        for whole, array in zip(operands, arrays, strict=True):
            whole[tuple(map(slice, array.shape))] = array
        for result, reference in zip(evaluate(traced, [*operands, *numbers, *own]), expected, strict=True):
            wide = (
                np.asarray(each)[tuple(map(slice, reference.shape))].astype(complex) for each in (result, reference)
            )
            np.testing.assert_allclose(*wide, rtol=tolerance, atol=tolerance, err_msg=f"{exact.name}: {pattern}")
        outcomes["compared"] += 1


@pytest.fixture
def check(monkeypatch, interpreted, every_sample):
    """Compares every kernel of a row's samples, in both passes, and returns how many were compared or refused."""
    monkeypatch.setattr(operand, "filler", poison)
    monkeypatch.setattr(program, "bucket", lambda size: size + 1 + size % 3)
    seen, run = {}, call.Call.run

    def recording(self, operands, numbers, *others):
        if not any(value.flags for value in operands):
            seen.setdefault(self, ([np.array(value.array) for value in operands], numbers))
        return run(self, operands, numbers, *others)

    monkeypatch.setattr(call.Call, "run", recording)

    def check(row):
        samples = [sample for sample in row.samples if sample.refusal is None]
        for sample in samples if every_sample else samples[:1]:
            case = Case(eg, row, sample)
            outputs = case()
            with contextlib.suppress(NotImplementedError):
                case.pull_back(outputs, case.leaves, case.cotangents(outputs))
            queue.flush()
        outcomes = collections.Counter()
        for exact, (arrays, numbers) in seen.items():
            compare(exact, arrays, numbers, every_sample, outcomes)
        return outcomes

    return check


@pytest.mark.costly(4)
@pytest.mark.parametrize("row", ROWS)
def test_padding_changes_no_result(row, check):
    check(row)


@pytest.mark.parametrize("name", ["softmax", "cat", "matmul", "cumsum", "sort", "gather", "scatter_add", "flip"])
def test_common_ops_are_compared_and_not_only_refused(name, check):
    row = next(each.values[0] for each in ROWS if each.values[0].name == name)
    assert check(row)["compared"]
