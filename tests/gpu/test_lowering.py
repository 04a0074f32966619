"""Every op's kernels lower for a GPU and a TPU, and a float32 program needs no 64-bit floats there.

Most GPUs are 32 to 64 times slower at float64, and a TPU only emulates it and has no complex128.
"""

import dataclasses
import re

import jax
import pytest
from host_accelerators import by_default_on, standing_in
from op_table import ROWS, Case

import eagergrad as eg
from eagergrad._core.kernel import Kernel
from eagergrad._core.trace import TraceScope
from eagergrad._runtime import cache
from eagergrad._samples.rows import Data

NARROW = {"float64": "float32", "complex128": "complex64"}
# A Python number is one 64-bit scalar, until its kernel casts it. Only a TPU cannot have a complex one.
WIDE = {
    "cuda": re.compile(r"tensor<[\dx]+x(?:f64|complex<f64>)>"),
    "tpu": re.compile(r"tensor<[\dx]+xf64>|complex<f64>"),
}

# These compute in double precision on every device, and docs/gpu.md lists them.
IN_DOUBLE = re.compile(
    "float_power|hash_tensor"  # by definition
    "|poisson|binomial|igammac?|airy_ai|bessel_[jy][01]|(scaled_)?modified_bessel_k[01]"  # their terms cancel
)
JAX_LACKS = {("linalg.eig", "tpu"), ("linalg.eigvals", "tpu")}
# The rows that cannot be traced because they read values, and so wait. A traced row cannot read any.
READ_VALUES = re.compile(
    "allclose|equal|masked_select|nonzero|argwhere|unique(_consecutive)?|bincount|.*sparse.*"  # as in PyTorch
    "|histogram(dd)?|linalg.ldl_.*"  # computed on the host
)


def narrowed(value):
    if isinstance(value, Data):
        return dataclasses.replace(value, dtype=NARROW.get(value.dtype, value.dtype))
    if isinstance(value, dict):
        return {name: narrowed(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(narrowed, value))
    return getattr(eg, NARROW.get(value._name, value._name), value) if isinstance(value, eg.dtype) else value


def both_passes(case, tensors):
    outputs = case(tensors)
    leaves = [tensor for tensor in tensors if tensor.requires_grad]
    case.pull_back(outputs, leaves, case.cotangents(outputs))


def plans_of(run):
    """The plans that a function uses."""
    plans, make = [], Kernel._plan
    cache.entries.clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Kernel, "_plan", lambda *args, **kwargs: plans.append(make(*args, **kwargs)) or plans[-1])
        run()
    return [plan for plan in plans if plan.device.type != "cpu"]


def run_or_trace(case):
    """Tracing finds the same plans as running, without compiling them."""

    def traced(*arrays):
        with TraceScope():
            pairs = zip(map(eg.from_jax, arrays), case.tensors, strict=True)
            both_passes(case, [x.requires_grad_(like.requires_grad) for x, like in pairs])

    if not case.row.traceable:
        return both_passes(case, case.tensors)
    with jax.enable_x64(True):
        return jax.eval_shape(traced, *[tensor.jax() for tensor in case.tensors])


def wide_types(plan):
    """Those in the plan's program, as lowered for its type of device."""
    types = [jax.ShapeDtypeStruct(each.shape, each.dtype, weak_type=each.weak_type) for each in plan.trace().in_avals]
    with jax.enable_x64(True):
        lowered = jax.jit(plan.evaluate).trace(*types).lower(lowering_platforms=(plan.device.type,))
    lines = lowered.as_text().splitlines()
    if plan.device.type == "tpu" and " svd[" in str(plan.trace()):
        # JAX's own SVD for a TPU has a table of 64-bit constants, which it narrows.
        lines = [line for line in lines if not re.search(r"stablehlo\.(constant|convert) ", line)]
    return {found for line in lines for found in WIDE[plan.device.type].findall(line)}


@pytest.mark.op_table
@pytest.mark.costly(3)
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("row", ROWS)
def test_a_float32_call_lowers_without_wide_floats(row, platform, every_sample):
    samples = [sample for sample in row.samples if sample.refusal is None]
    with standing_in(platform), by_default_on(platform):
        cases = [
            Case(eg, row, sample._replace(args=narrowed(sample.args), kwargs=narrowed(sample.kwargs)))
            for sample in (samples if every_sample else samples[:1])
        ]
        plans = plans_of(lambda: list(map(run_or_trace, cases)))
        if (row.name, platform) in JAX_LACKS:
            with pytest.raises(NotImplementedError, match="not found for platform"):
                list(map(wide_types, plans))
            return
        wide = {plan.name: found for plan in plans if (found := wide_types(plan))}
    is_listed = IN_DOUBLE.fullmatch(row.name.removeprefix("special.")) is not None
    assert bool(wide) == is_listed, wide


def test_only_the_listed_ops_read_values():
    rows = [row for parameter in ROWS for row in parameter.values]
    assert [row.name for row in rows if not row.traceable and not READ_VALUES.fullmatch(row.name)] == []


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_wide_floats_would_be_seen(platform):
    with standing_in(platform):
        x = eg.tensor([1.0, 2.0], device=platform)
        assert list(map(wide_types, plans_of(lambda: x.double()))) == [{"tensor<2xf64>"}]
