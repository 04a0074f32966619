"""The three kinds of transform: complex to complex, real to half a spectrum, and half a spectrum to real.

`sizes` are the signal's lengths along `dims`, to which the input is cut or padded with zeros. The
last of `dims` is the one that is halved.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import Shape
from eagergrad._core.signature import Signature

_MAX_RANK = 3  # of one transform in XLA


def _resized(x: jax.Array, dims: Shape, sizes: Sequence[int]) -> jax.Array:
    wanted = dict(zip(dims, sizes, strict=True))
    edges = [(0, wanted.get(axis, size) - size, 0) for axis, size in enumerate(x.shape)]
    return lax.pad(x, jnp.zeros((), x.dtype), edges)


def _resized_like(x: jax.Array, like: Any, dims: Shape) -> jax.Array:
    return _resized(x, dims, [like.shape[dim] for dim in dims])


def _conjugate_if(condition: bool, x: jax.Array) -> jax.Array:
    return jnp.conj(x) if condition else x


def _unscaled(x: jax.Array, dims: Shape, inverse: bool) -> jax.Array:
    x = _conjugate_if(inverse, x).astype(jnp.result_type(x, jnp.complex64))
    for start in range(0, len(dims), _MAX_RANK):
        x = jnp.fft.fftn(x, axes=dims[start : start + _MAX_RANK])
    return _conjugate_if(inverse, x)


def _complex(x: jax.Array, *, dims: Shape, sizes: Shape, scale: float, inverse: bool) -> jax.Array:
    return _unscaled(_resized(x, dims, sizes), dims, inverse) * scale


def _spectrum_grad(grad: jax.Array, x_like: Any, dims: Shape, sizes: Shape, scale: float, inverse: bool) -> jax.Array:
    """Also the rule for half a spectrum, whose missing half has gradient 0."""
    return _resized_like(_complex(grad, dims=dims, sizes=sizes, scale=scale, inverse=not inverse), x_like, dims)


def _to_half(x: jax.Array, *, dims: Shape, sizes: Shape, scale: float, inverse: bool) -> jax.Array:
    half = jnp.fft.rfft(_resized(x, dims, sizes), axis=dims[-1])
    return _conjugate_if(inverse, _unscaled(half, dims[:-1], inverse=False)) * scale


def _has_mirror_image(length: int, dim: int, ndim: int) -> jax.Array:
    """Which entries of half a spectrum stand for two: all but the frequencies 0 and `length / 2`."""
    index = jnp.arange(length // 2 + 1).reshape(-1, *[1] * (ndim - dim - 1))
    return (index > 0) & (2 * index < length)


def _from_half(x: jax.Array, *, dims: Shape, sizes: Shape, scale: float, inverse: bool) -> jax.Array:
    last, length = dims[-1], sizes[-1]
    half = _resized(_conjugate_if(not inverse, x), dims, (*sizes[:-1], length // 2 + 1))
    half = _unscaled(half, dims[:-1], inverse=True)
    # The other entries of a real signal's spectrum are real. Only some backends ignore their imaginary parts.
    half = jnp.where(_has_mirror_image(length, last, x.ndim), half, jnp.real(half))
    return jnp.fft.irfft(half, length, last) * (scale * length)


def _from_half_grad(grad: jax.Array, x_like: Any, dims: Shape, sizes: Shape, scale: float, inverse: bool) -> jax.Array:
    half = _to_half(grad, dims=dims, sizes=sizes, scale=scale, inverse=not inverse)
    return _resized_like(jnp.where(_has_mirror_image(sizes[-1], dims[-1], grad.ndim), 2 * half, half), x_like, dims)


def _dtype(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtypes.dtype:
    result = promotion.floating(name, participants, options)
    if result in dtypes.HALVES:
        raise RuntimeError(f"Unsupported dtype {result._label}")
    return result


def _complex_node(signature: Signature) -> str:
    return "FftC2CBackward0" if signature.promoted and signature.promoted.is_complex else "FftR2CBackward0"


COMPLEX = Op("fft_c2c", _complex, grads={"x": _spectrum_grad}, promote=_dtype, node=_complex_node)
TO_HALF = Op("fft_r2c", _to_half, grads={"x": _spectrum_grad}, promote=_dtype, node="FftR2CBackward0")
FROM_HALF = Op("fft_c2r", _from_half, grads={"x": _from_half_grad}, promote=_dtype, node="FftC2RBackward0")
