"""Every variant against its op's reference, on the op table's samples; and how a variant is chosen."""

import gc
import warnings

import jax
import numpy as np
import pytest
from op_table import Case, assert_same
from test_op_table import push_forward, second_order

import eagergrad as eg
import eagergrad.nn.functional
from eagergrad import check
from eagergrad._autograd.variants import Preference, Variant, VariedOp
from eagergrad._backend.namespaces import jnp
from eagergrad._ops.nn import attention, blockwise_attention
from eagergrad._samples import table

# Found while tests are collected, before any of them has made ops of its own.
VARIANTS = [each for each in gc.get_objects() if type(each) is Variant]
# No sample can reach it on a CPU. ops/test_attention_kernels.py tests it with JAX's stand-in for the library.
VARIANTS.remove(attention.CUDNN)


@pytest.fixture
def called(monkeypatch):
    """The variants that have run."""
    found, run = [], Variant.run
    monkeypatch.setattr(Variant, "run", lambda self, *arguments: (found.append(self), run(self, *arguments))[1])
    return found


def first_order(case):
    outputs = case()
    return outputs + case.pull_back(outputs, case.leaves, case.cotangents(outputs))


@pytest.mark.op_table
@pytest.mark.parametrize("variant", VARIANTS, ids=repr)
def test_a_variant_agrees_with_the_reference_on_its_samples(variant, called, monkeypatch, every_sample):
    monkeypatch.setattr(blockwise_attention, "_SHORTEST_BLOCK", 2)
    monkeypatch.setattr(blockwise_attention, "_CPU_TILE_WEIGHTS", 1)

    def observed(observe, row, sample, *enabled):
        monkeypatch.setattr(variant.reference, "preference", Preference(enabled, at_any_cost=True))
        return observe(Case(eg, row, sample))

    def error(case):
        with pytest.raises(Exception, match=case.sample.refusal) as caught:
            case()
        return caught.type, str(caught.value)

    rows = [row for rows in table().values() for row in rows if variant.name in row.name]
    costly = [second_order, push_forward]
    for row, sample in [(each, sample) for each in rows for sample in each.samples]:
        if sample.refusal is not None:
            assert observed(error, row, sample, variant) == observed(error, row, sample)
            continue
        before, ours = len(called), observed(first_order, row, sample, variant)
        assert_same(ours, observed(first_order, row, sample), row.name)
        if sample.smooth and len(called) > before:
            for observe in costly:
                assert_same(observed(observe, row, sample, variant), observed(observe, row, sample), row.name)
            costly = costly if every_sample else []
    assert variant in called, "no sample reaches it"


def cube(**declaration):
    """An op with a variant that JAX cannot differentiate in reverse, and whose residual is its own."""

    def reference(x, factor, *, shift=0):
        if x.ndim != 1:
            raise RuntimeError("cube takes a vector")
        return factor * x**3 + shift

    def looped(x, factor, *, shift=0):
        square = jax.lax.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, s[1] * x), (0, jnp.ones_like(x)))[1]
        return factor * square * x + shift, square

    rules = {"x": lambda grad, x, factor: 3 * grad * factor * x**2, "factor": lambda grad, x: grad * x**3}
    op = VariedOp("cube", reference, grads=rules)
    declaration.setdefault("grads", {"x": lambda grad, square, factor: 3 * grad * factor * square})
    return op, op.add_variant("looped", looped, residuals=("square",), **declaration)


def vector(size=2, **options):
    return eg.arange(1.0, size + 1, dtype=options.pop("dtype", eg.float64), requires_grad=True, **options)


def test_the_choice_follows_device_dtype_and_shape(called):
    op, variant = cube(
        applies=lambda signature: signature.device.index == 1 and signature.operands[0].dtype is eg.float64,
        pays=lambda signature: signature.operands[0].numel > 2,
    )
    for x in (vector(3), vector(2, device="cpu:1"), vector(3, device="cpu:1", dtype=eg.float32)):
        op(x, 2.0)
    assert not called
    assert op(vector(3, device="cpu:1"), 2.0, shift=1).tolist() == [3, 17, 55] and called == [variant]
    op.preference = Preference((variant,), at_any_cost=True)
    op(vector(2, device="cpu:1"), 2.0), op(vector(2), 2.0)
    assert called == [variant] * 2


def test_a_gradient_that_it_has_no_rule_for_goes_to_the_reference(called):
    op, variant = cube()
    factor = eg.tensor(2.0, requires_grad=True)
    op(vector(), factor).sum().backward()
    assert factor.grad.item() == 9 and not called
    with eg.no_grad():
        op(vector(), factor)
    assert called == [variant]


def test_errors_come_from_the_reference():
    with pytest.raises(RuntimeError, match="cube takes a vector"):
        cube()[0](eg.ones(2, 2), 2.0)
    with pytest.raises(TypeError, match="expected a Tensor or a number"):
        cube()[0](vector(), "two")


def test_higher_derivatives_and_tangents_come_from_the_reference(called, tier):
    (op, variant), x = cube(), vector()
    derivatives = [op(x, 2.0)]
    for _ in range(3):
        derivatives += eg.autograd.grad(derivatives[-1].sum(), x, create_graph=True)
    assert [each.tolist() for each in derivatives] == [[2, 16], [6, 24], [12, 24], [12, 12]] and called == [variant]
    assert eg.func.jvp(lambda x: op(x, 2.0), (x,), (eg.ones_like(x),))[1].tolist() == [6, 24]
    assert eg.func.hessian(lambda x: op(x, 2.0).sum())(x.detach()).tolist() == [[12, 0], [0, 24]]


def test_the_checker_compares_its_rules_with_the_reference():
    right, wrong = cube()[0], cube(grads={"x": lambda grad, square: 5 * grad * square})[0]
    assert check.gradients(lambda x: right(x, 2.0), (vector(),)).ok
    report = check.gradients(lambda x: wrong(x, 2.0), (vector(),))
    assert not report.ok and "CubeBackward0" in str(report)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_refused_variant_falls_back_with_one_warning(called, compiled):
    def absent_library(grad):
        return jax.ffi.ffi_call("absent_library", jax.ShapeDtypeStruct(grad.shape, grad.dtype))(grad)

    op, variant = cube(grads={"x": absent_library}, uses_library=True)
    variant.label = f"absent{compiled}"  # a warning's text is given once in a process

    def slopes(x):
        return eg.autograd.grad(op(x, 2.0).sum(), x)[0]

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for size in (2, 3, 2):
            found = eg.compile(slopes, fullgraph=True, disable=not compiled)(vector(size))
            np.testing.assert_array_equal(found.numpy(), 6 * np.arange(1, size + 1) ** 2)
    (warning,) = caught
    assert f"cpu refused the {variant.label} kernel of cube" in str(warning.message) and warning.filename == __file__
    assert not called
    op(vector().detach(), 2.0)  # only the backward pass was refused
    assert called == [variant]
