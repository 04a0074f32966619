"""Every row of the op table against PyTorch, finite differences and JAX."""

import inspect

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from op_table import (
    ROWS,
    Case,
    assert_same,
    differentiable_cases,
    skip_unless,
    skip_unless_traceable,
    smooth_samples,
    tensors_in,
    to_numpy,
    tolerance_of,
)

import eagergrad as eg
from eagergrad import check
from eagergrad._core.trace import TraceScope

pytestmark = [
    pytest.mark.op_table,
    pytest.mark.parametrize("row", ROWS),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def is_double(case, outputs):
    return tolerance_of(*case.leaves, *outputs) <= 1e-7


def raised_by(case):
    with pytest.raises((RuntimeError, TypeError, ValueError, IndexError, AssertionError)) as caught:
        case()
    return caught.value


def builtin_class(error):
    return next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")


def test_values_gradients_and_errors_match_pytorch(row, tier):
    for number, sample in enumerate(row.samples):
        cases = ours, theirs = Case(eg, row, sample), Case(torch, row, sample)
        if sample.refusal is not None:
            errors = [raised_by(case) for case in cases]
            assert builtin_class(errors[0]) is builtin_class(errors[1]), errors
            assert all(sample.refusal in str(error) for error in errors), errors
            continue
        outputs = [case() for case in cases]
        assert_same(*outputs, f"values of sample {number}")
        assert [t.requires_grad for t in outputs[0]] == [t.requires_grad for t in outputs[1]]
        if ours.leaves:
            grads = [c.pull_back(o, c.leaves, c.cotangents(o)) for c, o in zip(cases, outputs, strict=True)]
            assert_same(*grads, f"gradients of sample {number}", tolerance_of(*outputs[0], *theirs.leaves))


def second_order(case):
    outputs = case()
    live = [output for output in outputs if output.requires_grad]
    cotangents = case.cotangents(live, requires_grad=True)
    grads = case.pull_back(live, case.leaves, cotangents, create_graph=True)
    return case.pull_back(grads, case.leaves + cotangents, case.cotangents(grads, seed=2))


def inner(first, second):
    return sum(np.vdot(to_numpy(a), to_numpy(b)).real for a, b in zip(first, second, strict=True))


def difference_along(case, function, directions, step=1e-6):
    def at(distance):
        moved = (to_numpy(x) + distance * to_numpy(d) for x, d in zip(case.leaves, directions, strict=True))
        return function([eg.tensor(values, requires_grad=True) for values in moved])

    return (at(step) - at(-step)) / (2 * step)


@pytest.mark.costly(0)
def test_two_orders_match_finite_differences_and_pytorch(row, every_sample):
    cases = [pair for pair in differentiable_cases(row, every_sample) if is_double(*pair)]
    skip_unless(cases, "finite differences need double precision")
    for case, outputs in cases:
        live = [number for number, output in enumerate(outputs) if output.requires_grad]
        cotangents = case.cotangents([outputs[number] for number in live])
        weights, directions = case.cotangents(case.leaves, seed=2), case.cotangents(case.leaves, seed=3)

        def forward(leaves, case=case, live=live):
            results = case(case.with_leaves(leaves))
            return [results[number] for number in live]

        def gradients(leaves, case=case, forward=forward, cotangents=cotangents):
            return case.pull_back(forward(leaves), leaves, cotangents)

        slope = difference_along(case, lambda leaves: inner(forward(leaves), cotangents), directions)  # noqa: B023
        assert inner(gradients(case.leaves), directions) == pytest.approx(slope, rel=1e-5, abs=1e-6)
        second = second_order(case)
        curvature = difference_along(case, lambda leaves: inner(gradients(leaves), weights), directions)  # noqa: B023
        assert inner(second[: len(directions)], directions) == pytest.approx(curvature, rel=1e-5, abs=1e-6)
        try:
            expected = second_order(Case(torch, row, case.sample))
        except RuntimeError as error:
            if "not implemented" not in str(error):  # then finite differences alone vouch for it
                raise
        else:
            assert_same(second, expected, "second-order gradients")


def compare_whole_call(case, outputs):
    live = [number for number, output in enumerate(outputs) if output.requires_grad]
    cotangents = case.cotangents([outputs[number] for number in live])

    def forward(*arrays):
        with TraceScope(), eg.no_grad():
            results = case(case.with_leaves(map(eg.from_jax, arrays)))
            return [results[number].jax() for number in live]

    def pull_back(arrays, seeds):
        return [jnp.conj(grad) for grad in jax.vjp(forward, *arrays)[1]([jnp.conj(seed) for seed in seeds])]

    grads = case.pull_back([outputs[number] for number in live], case.leaves, cotangents)
    tolerance = tolerance_of(*outputs, *grads)
    with jax.enable_x64(True):
        expected = jax.jit(pull_back)([x.jax() for x in case.leaves], [seed.jax() for seed in cotangents])
        chex.assert_trees_all_close([grad.jax() for grad in grads], expected, rtol=tolerance, atol=tolerance)


def compare_each_node(case):
    """JAX cannot trace a call that reads values on the host, but it can differentiate the kernels that the call ran."""
    with check.every_node() as tally:
        outputs = case()
        case.pull_back(outputs, case.leaves, case.cotangents(outputs))
    skip_unless(not tally.unchecked, "; ".join(tally.unchecked))
    assert tally.agreed


@pytest.mark.costly(1)
def test_gradients_match_jax_vjp(row, every_sample, compiled):
    for case, outputs in differentiable_cases(row, every_sample):
        if row.traceable:
            compare_whole_call(case, outputs)
        else:
            compare_each_node(case)


def push_forward(case):
    forward_ad = case.framework.autograd.forward_ad
    with forward_ad.dual_level():
        pairs = zip(case.leaves, case.cotangents(case.leaves, seed=2), strict=True)
        duals = [forward_ad.make_dual(x.detach(), direction) for x, direction in pairs]
        return [forward_ad.unpack_dual(output).tangent for output in case(case.with_leaves(duals))]


@pytest.mark.costly(2)
def test_forward_mode_is_the_transpose_of_backward(row, every_sample):
    compared = 0
    for case, outputs in differentiable_cases(row, every_sample):
        cotangents, directions = case.cotangents(outputs), case.cotangents(case.leaves, seed=2)
        grads = case.pull_back(outputs, case.leaves, cotangents)
        try:
            tangents = push_forward(case)
        except NotImplementedError:
            with pytest.raises(RuntimeError):  # only where PyTorch has no forward mode either
                push_forward(Case(torch, row, case.sample))
            continue
        pushed = sum(inner([c], [t]) for c, t in zip(cotangents, tangents, strict=True) if t is not None)
        tolerance = 10 * tolerance_of(*outputs, *grads)
        assert pushed == pytest.approx(inner(grads, directions), rel=tolerance, abs=tolerance)
        compared += 1
    skip_unless(compared, "the op has no forward mode, here or in PyTorch")


def single_precision(tensor):
    narrow = {eg.float64: eg.float32, eg.complex128: eg.complex64, eg.int64: eg.int32}
    return tensor.detach().to(narrow.get(tensor.dtype, tensor.dtype))


@pytest.mark.costly(2)
def test_kernels_run_under_32_bit_jit_and_vmap(row, every_sample):
    skip_unless_traceable(row)
    for sample in smooth_samples(row, every_sample):
        case = Case(eg, row, sample)
        cotangents = case.cotangents(case())

        def both_passes(tensors, case=case, cotangents=cotangents):
            outputs = case(tensors)
            leaves = [tensor for tensor in tensors if tensor.requires_grad]
            results = outputs + case.pull_back(outputs, leaves, cotangents)
            return [single_precision(result).jax() for result in results]

        def traced(*arrays, case=case, both_passes=both_passes):
            with TraceScope():
                pairs = zip(map(eg.from_jax, arrays), case.tensors, strict=True)
                return both_passes([x.to(like.dtype).requires_grad_(like.requires_grad) for x, like in pairs])

        batch = [np.stack([np.asarray(single_precision(tensor).jax())] * 2) for tensor in case.tensors]
        results = [np.asarray(result)[1] for result in jax.jit(jax.vmap(traced, axis_size=2))(*batch)]
        tolerance = max(1e-5, tolerance_of(*cotangents))
        chex.assert_trees_all_close(results, both_passes(case.tensors), rtol=tolerance, atol=tolerance)


@pytest.mark.costly(1)
def test_has_the_forms_that_pytorch_has(row):
    """The method, in-place and `out=` forms exist where PyTorch's do, and agree with it."""
    name = row.name.removeprefix("Tensor.")
    sample = next(sample for sample in row.samples if sample.refusal is None)

    def observe(framework, form):
        case = Case(framework, row, sample)
        tensors = case.tensors if form != "out" else [tensor.detach() for tensor in case.tensors]
        (first, *rest), kwargs = case.arguments([tensor.clone() for tensor in tensors])
        if form == "out":
            function = row.function(framework)
            targets = [t.new_empty(0) for t in tensors_in(function(first, *rest, **kwargs), framework)]
            function(first, *rest, **kwargs, out=targets[0] if len(targets) == 1 else tuple(targets))
            return targets
        outputs = tensors_in(getattr(first, name + form)(*rest, **kwargs), framework)
        assert form == "" or outputs[0] is first
        return outputs + case.pull_back(outputs, case.leaves, case.cotangents(outputs))

    is_compared = "." not in name
    for suffix in ("", "_") if is_compared else ():
        assert hasattr(eg.Tensor, name + suffix) or not hasattr(torch.Tensor, name + suffix), name + suffix
        assert hasattr(eg, name + suffix) or not inspect.isroutine(getattr(torch, name + suffix, None)), name + suffix
    for form in ("", "_", "out") if row.via is None else ():
        try:
            expected = observe(torch, form)
        except (AttributeError, TypeError, RuntimeError, ValueError):
            continue  # PyTorch has no such form for these arguments
        assert_same(observe(eg, form), expected, f"the form '{form}'", tolerance_of(*expected))
        is_compared = True
    skip_unless(is_compared, "there is no method, in-place or out= form to compare")
