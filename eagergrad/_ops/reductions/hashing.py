"""A checksum of a tensor's values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

import jax
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.reductions.dims import AxisAndKeepdims, Dims, axes, check_nonempty, reduce_by

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["hash_tensor"]


def _xor_of_bits(x: jax.Array, *, dim: Dims, keepdim: bool) -> jax.Array:
    if jnp.iscomplexobj(x):
        raise NotImplementedError('"hash_tensor" not implemented for complex tensors')
    check_nonempty("hash_tensor", x, dim)
    wide = x.astype(jnp.float64 if jnp.issubdtype(x.dtype, jnp.floating) else jnp.int64)
    reduced = axes(dim, x.ndim)
    result = lax.reduce(lax.bitcast_convert_type(wide, jnp.uint64), np.uint64(0), lax.bitwise_xor, reduced)
    return jnp.expand_dims(result, reduced) if keepdim else result


HASH_TENSOR = Op("hash_tensor", _xor_of_bits)


def hash_tensor(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    mode: int = 0,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The exclusive or of the elements' bits, each widened to 64, over some dims or all."""
    if mode != 0:
        raise RuntimeError(f"Unknown hash_tensor mode: {mode}")
    return reduce_by(HASH_TENSOR, input, dim, keepdim, numpy, out=out)


class Methods:
    hash_tensor = hash_tensor
