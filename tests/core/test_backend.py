"""Dtypes, 64-bit values, exchange with NumPy and JAX, donation and the trace scope."""

import itertools
import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import eagergrad as eg
from eagergrad._core.kernel import Kernel
from eagergrad._core.trace import TraceScope

NAMES = [
    "bool",
    "uint8",
    "int8",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


def test_promotion_matches_pytorch_for_tensors_0_dim_tensors_and_numbers():
    def operands(framework):
        tensors = [np.zeros(shape) for shape in ((), (1,))]
        return [framework.tensor(t, dtype=getattr(framework, n)) for t in tensors for n in NAMES] + [True, 1, 1.5, 1j]

    pairs = (itertools.product(operands(framework), repeat=2) for framework in (eg, torch))
    for ours, theirs in zip(*pairs, strict=True):
        expected = str(torch.result_type(*theirs)).replace("complex32", "complex64").replace("bcomplex", "complex")
        assert str(eg.result_type(*ours)) == expected, theirs


def test_64_bit_values_are_real_and_jax_is_left_alone():
    assert (eg.tensor(2**53 + 1) + 2).item() == 2**53 + 3
    assert (eg.tensor(1.0, dtype=eg.float64) + 1e-12).item() == 1 + 1e-12
    assert not jax.config.jax_enable_x64
    assert jnp.asarray(1.0).dtype == jnp.float32


def test_importing_needs_no_pytorch_and_sets_no_jax_option():
    program = (
        "import sys, jax; before = dict(jax.config.values); sys.modules['torch'] = None; import eagergrad as eg;"
        "eg.nn.Linear(2, 2)(eg.ones(2)).sum().backward(); assert dict(jax.config.values) == before"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_exchange_with_jax_copies_nothing_and_writes_spare_the_array():
    array = jnp.ones(3)
    tensor = eg.from_jax(array)
    assert tensor.jax() is array
    exported = tensor.add_(1).jax()
    tensor.add_(1)
    assert (array.tolist(), exported.tolist(), tensor.tolist()) == ([1] * 3, [2] * 3, [3] * 3)


def test_a_clone_survives_writes_to_either_side():
    x = eg.zeros(3)
    y = x.clone()
    x.add_(1)
    assert (x.tolist(), y.add_(2).tolist()) == ([1] * 3, [2] * 3)


def test_a_trace_scope_leaves_no_tracer_behind():
    outside = eg.ones(3, requires_grad=True)

    @jax.jit
    def traced(array):
        with TraceScope():
            (outside * eg.from_jax(array)).sum().backward()
            outside.detach().add_(outside.grad)
            return outside.jax()

    assert traced(jnp.ones(3)).tolist() == [2] * 3
    assert (outside.tolist(), outside.grad, outside._version) == ([1] * 3, None, 0)


def test_a_write_under_a_bare_jax_transformation_is_refused():
    outside = eg.ones(3)
    with pytest.raises(RuntimeError, match="as_jax"):
        jax.jit(lambda array: outside.add_(eg.from_jax(array)).jax())(jnp.ones(3))
    assert outside.tolist() == [1] * 3


def test_numbers_and_offsets_do_not_retrace_a_kernel():
    chex.clear_trace_counter()
    kernel, rows = Kernel("scale", chex.assert_max_traces(lambda x, factor: x * factor, n=1)), eg.ones(4, 3)
    assert [kernel.run((rows[k], k / 2), {})[1][0][0].item() for k in range(4)] == [0, 0.5, 1, 1.5]


def test_a_missing_name_says_so():
    with pytest.raises(AttributeError, match="eagergrad lacks it"):
        eg.quantize_per_tensor  # noqa: B018
