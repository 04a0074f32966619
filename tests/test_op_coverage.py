"""The op table covers the library, and the documented list of ops is that table."""

import gc
import importlib
import pkgutil
from pathlib import Path

import jax
import pytest
from op_table import Case

import eagergrad as eg
from eagergrad import _ops
from eagergrad._autograd import primitives, rules
from eagergrad._autograd.op import Op
from eagergrad._autograd.variants import Variant
from eagergrad._core.host import ValueNeededError
from eagergrad._core.trace import TraceScope
from eagergrad._ops.sparse import parts
from eagergrad._samples import listing, table

pytestmark = [pytest.mark.op_table, pytest.mark.filterwarnings("ignore::UserWarning")]


def has_a_gradient(op):
    """A rule that does not even take the incoming gradient only refuses."""
    return any(rule is rules.derived or rules.parameters_of(rule) for rule in op.rules.values())


def declared_ops():
    for module in pkgutil.walk_packages(_ops.__path__, f"{_ops.__name__}."):
        importlib.import_module(module.name)
    # A variant is chosen only on some devices or at large sizes. test_variants.py makes the samples reach each.
    return [each for each in gc.get_objects() if issubclass(type(each), Op) and type(each) is not Variant]


# Found while tests are collected, before any of them has made ops of its own.
# A distribution's sampler has no values to put in a row: its tests check the gradient's expectation.
DIFFERENTIABLE = [op for op in declared_ops() if has_a_gradient(op) and "distributions" not in op.forward.__module__]
# These are recorded only by the backward passes of views and sparse tensors, so only second-order checks reach them.
BACKWARD_ONLY = {primitives.RELAYOUT, primitives.SPLICE, parts.PICK, parts.ADD_AT}


def run_without_compiling(case):
    def traced():
        with TraceScope():
            case()

    try:
        jax.eval_shape(traced)
    except ValueNeededError:
        case()


def test_every_differentiable_op_is_reached_by_a_row(monkeypatch):
    reached, call = set(), Op.__call__

    def noting(op, *operands, **options):
        if eg.is_grad_enabled() and any(getattr(operand, "requires_grad", False) for operand in operands):
            reached.add(op)
        return call(op, *operands, **options)

    monkeypatch.setattr(Op, "__call__", noting)
    for row in (row for rows in table().values() for row in rows):
        for sample in row.samples:
            if sample.refusal is None and (case := Case(eg, row, sample)).leaves:
                run_without_compiling(case) if row.traceable else case()
    assert len(DIFFERENTIABLE) > 200
    missing = [f"{op.name} ({op.forward.__module__})" for op in DIFFERENTIABLE if op not in reached | BACKWARD_ONLY]
    assert not missing, f"no sample differentiates {', '.join(sorted(missing))}"


def test_four_in_five_ops_have_hand_written_backward_kernels():
    derived = sorted(op.name for op in DIFFERENTIABLE if op.is_derived)
    assert 0 < len(derived) <= len(DIFFERENTIABLE) / 5, derived


def test_the_list_of_ops_is_current():
    page = Path(__file__).parents[1] / "docs" / "ops.md"
    is_current = page.read_text() == listing.page()
    assert is_current, "docs/ops.md is out of date: run `make docs`"
