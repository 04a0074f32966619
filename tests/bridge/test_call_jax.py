"""`call_jax` and DLPack."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import eagergrad as eg
from eagergrad import call_jax
from eagergrad._backend import capsules
from eagergrad.utils.dlpack import to_dlpack


def test_pytrees_in_and_out_make_one_node_that_has_two_derivatives():
    def fn(params, z, *, axis):
        y = jnp.tanh(params["w"] * z).sum(axis)
        return {"y": y, "rest": (y.real.argmax(), None, "text")}

    def values(w, z):
        return call_jax(fn, {"w": w}, z, axis=0)["y"]

    w = eg.tensor([[0.3, -0.2]], dtype=eg.float64, requires_grad=True)
    z = eg.tensor([0.5 + 1j, 0.1 - 0.4j], dtype=eg.complex128, requires_grad=True)
    result = call_jax(fn, {"w": w}, z, axis=0)
    assert result["rest"][0].item() == 0 and result["rest"][1:] == (None, "text")
    assert [node.variable for node, _ in result["y"].grad_fn.next_functions] == [w, z]
    eg.testing.assert_close(result["y"], (w * z).tanh().sum(0))
    assert eg.autograd.gradcheck(values, (w, z), fast_mode=True)
    assert eg.autograd.gradgradcheck(values, (w, z), fast_mode=True)


def test_it_compiles_once_and_keeps_the_defaults_of_32_bit_jax(compilations):
    def fn(x, key, scale):
        return x * jax.random.normal(key, x.shape) * scale + jnp.ones(2)

    x, keys = eg.ones(2, requires_grad=True), list(jax.random.split(jax.random.key(0)))
    call_jax(fn, x, keys[0], 2).sum().backward()
    with compilations() as seen:
        y = call_jax(fn, x, keys[1], 2)
    assert seen == [] and y.dtype is eg.float32
    np.testing.assert_allclose(y.tolist(), fn(jnp.ones(2), keys[1], 2), rtol=1e-6)
    np.testing.assert_allclose(call_jax(fn, x, keys[1], 3).tolist(), fn(jnp.ones(2), keys[1], 3), rtol=1e-6)


def test_int64_is_not_truncated_and_makes_no_doubles():
    shifted, hot = call_jax(lambda n: (n + 1, jax.nn.one_hot(n, 2)), eg.tensor([2**40, 1]))
    assert shifted.tolist() == [2**40 + 1, 2] and hot.dtype is eg.float32


def test_a_custom_vjp_is_honoured_and_a_later_write_is_noticed():
    @jax.custom_vjp
    def fn(x):
        return x * 1

    fn.defvjp(lambda x: (x * 1, None), lambda _, g: (g * jnp.full(2, 3.0),))
    x = eg.ones(2, requires_grad=True)
    assert eg.autograd.grad(call_jax(fn, x).sum(), x)[0].tolist() == [3, 3]
    y = x * 1
    out = call_jax(jnp.sin, y)
    y.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


def test_inside_compile_and_as_jax():
    def fn(x):
        return call_jax(jnp.sin, x).sum()

    assert jax.jit(jax.grad(eg.as_jax(fn)))(jnp.zeros(2)).tolist() == [1, 1]
    assert eg.compile(fn, fullgraph=True)(eg.zeros(2)).item() == 0


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "int64", "bool", "complex64"])
def test_dlpack_in_both_directions_copies(dtype):
    theirs = torch.tensor([[1, 0, 1], [1, 1, 0]], dtype=getattr(torch, dtype))[:, ::2]
    ours = eg.from_dlpack(theirs)
    back = torch.from_dlpack(ours.t())
    assert back.dtype is theirs.dtype and back.tolist() == theirs.t().tolist()
    expected = theirs.tolist()
    theirs.zero_(), back.zero_()
    assert ours.tolist() == expected
    assert eg.from_dlpack(to_dlpack(ours)).tolist() == expected


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "bool"])
@pytest.mark.parametrize("version", [None, (1, 0)])
def test_dlpack_capsules_of_both_versions(dtype, version):
    theirs = torch.tensor([[1, 0, 1], [0, 1, 1]], dtype=getattr(torch, dtype))[:, ::2]
    capsule = theirs.__dlpack__(max_version=version)
    ours = eg.from_dlpack(capsule)
    with pytest.raises(RuntimeError, match="consumed only once"):
        eg.from_dlpack(capsule)
    exported = ours.__dlpack__(max_version=version)
    assert ("dltensor_versioned" in repr(exported)) == bool(version)
    torch.testing.assert_close(torch.from_dlpack(exported), theirs)


def test_a_versioned_capsule_from_an_accelerator_is_refused():
    capsule = np.ones(2).__dlpack__(max_version=(1, 0))
    capsules.header(capsule).device_type = 2
    with pytest.raises(BufferError, match="Pass the array itself"):
        eg.from_dlpack(capsule)


def test_dlpack_with_jax_and_numpy():
    x = eg.from_dlpack(jnp.arange(3.0))
    assert jnp.from_dlpack(x).tolist() == np.from_dlpack(x).tolist() == [0, 1, 2]
    assert np.from_dlpack(x).flags.writeable
    with pytest.raises(BufferError, match="require gradient"):
        np.from_dlpack(x.requires_grad_())
    with pytest.raises(BufferError, match="cannot share memory"):
        eg.from_dlpack(np.ones(2), copy=False)
    with pytest.raises(TypeError, match="__dlpack__"):
        eg.from_dlpack([1.0])
