"""The op table covers the library, and the documented list of ops is that table."""

import collections
import re
from pathlib import Path

import jax
import pytest
from op_table import Case, equations

import eagergrad as eg
from eagergrad._autograd import op_node, primitives, rules
from eagergrad._backend import value_checks
from eagergrad._core.host import ValueNeededError
from eagergrad._core.spec import TensorType
from eagergrad._core.trace import TraceScope
from eagergrad._ops.sparse import parts
from eagergrad._samples import listing, table

pytestmark = [pytest.mark.op_table, pytest.mark.filterwarnings("ignore::UserWarning")]

PAGE = Path(__file__).parents[1] / "docs" / "ops.md"


def has_a_gradient(op):
    """A rule that does not even take the incoming gradient only refuses."""
    return any(rule is rules.derived or rules.parameters_of(rule) for rule in op.rules.values())


# Found while tests are collected, before any of them has made ops of its own.
# A distribution's sampler has no values to put in a row: its tests check the gradient's expectation.
DIFFERENTIABLE = [
    op for op in listing.declared_ops() if has_a_gradient(op) and "distributions" not in op.forward.__module__
]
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


@pytest.fixture(scope="module")
def recorded():
    """The signature of each call that a smooth sample puts on the tape, with the names of the rows that do."""
    found, make_node = collections.defaultdict(set), op_node.make_node

    def noting(recipe, *arguments):
        found[recipe.backward.signature].add(row.name)
        return make_node(recipe, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(op_node, "make_node", noting)
        for row in (row for rows in table().values() for row in rows):
            for sample in row.samples:
                if sample.smooth and sample.refusal is None and (case := Case(eg, row, sample)).leaves:
                    run_without_compiling(case) if row.traceable else case()
    return found


def test_every_differentiable_op_is_reached_by_a_smooth_sample(recorded):
    """Only those are compared with `jax.vjp` and finite differences."""
    reached = {signature.kernel for signature in recorded} | BACKWARD_ONLY
    assert len(DIFFERENTIABLE) > 200
    missing = [f"{op.name} ({op.forward.__module__})" for op in DIFFERENTIABLE if op not in reached]
    assert not missing, f"no smooth sample differentiates {', '.join(sorted(missing))}"


def own_derivatives(signature):
    """The functions in a forward kernel whose derivative eagergrad has written, as opposed to JAX."""

    def stand_in(operand):
        if isinstance(operand, TensorType):
            return jax.ShapeDtypeStruct(tuple(operand.shape), operand.dtype._numpy)
        return operand and operand(1)

    with jax.enable_x64(True), value_checks.collecting(None):
        traced = jax.make_jaxpr(signature.evaluate)(list(map(stand_in, signature.operands)))
    calls = [each for each in equations(traced.jaxpr) if each.primitive.name.startswith(("custom_jvp", "custom_vjp"))]
    functions = [each.params["call_jaxpr"].jaxpr.debug_info for each in calls]
    return {each.func_name for each in functions if Path(each.func_filename).is_relative_to(Path(eg.__file__).parent)}


def test_ops_that_share_a_derivative_are_marked(recorded):
    variants = {(each.kernel, each.options, each.promoted): each for each in recorded if not each.kernel.is_derived}
    # `mirror` only says how a Hermitian matrix's triangles share a gradient. JAX still differentiates the op itself.
    sharing = {each.kernel for each in variants.values() if own_derivatives(each) - {"mirror"}}
    assert sharing and sharing == {op for op in DIFFERENTIABLE if op.shares_derivative}


def test_the_list_of_ops_marks_the_rows_that_share_a_derivative(recorded):
    sharing = {name for signature, names in recorded.items() if signature.kernel.shares_derivative for name in names}
    marked = set(re.findall("`(.*?)`", "".join(re.findall(r"^\|([^|]*)†", PAGE.read_text("utf-8"), re.MULTILINE))))
    assert sharing == marked & {row.name for rows in table().values() for row in rows}


def test_four_in_five_ops_have_hand_written_backward_kernels():
    derived = sorted(op.name for op in DIFFERENTIABLE if op.is_derived)
    assert 0 < len(derived) <= len(DIFFERENTIABLE) / 5, derived


def test_the_list_of_ops_is_current():
    is_current = PAGE.read_text("utf-8") == listing.page()
    assert is_current, "docs/ops.md is out of date: run `make docs`"
