"""Vector norms, and the distances and rescaling built on them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.dtypes import dtype as DType
from eagergrad._backend.namespaces import jnp
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors, in_place
from eagergrad._ops.linalg.matrices import check_inexact, unit_sign
from eagergrad._ops.reductions.dims import Dims, axes, hashable, restore

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["cdist", "dist", "renorm"]

_RENORM_EPSILON = 1e-7
# With more rows than this, `cdist` finds Euclidean distances from a matrix product by default.
_FEW_ROWS = 25
_COMPUTE_MODES = {
    "use_mm_for_euclid_dist_if_necessary": _FEW_ROWS,
    "use_mm_for_euclid_dist": 0,
    "donot_use_mm_for_euclid_dist": math.inf,
}


def _norm(x: jax.Array, ord: float, over: Shape) -> jax.Array:
    """The norm, with the reduced axes kept."""
    if ord == 2:
        return jnp.sqrt(jnp.real(x * jnp.conj(x)).sum(over, keepdims=True))
    size = jnp.abs(x)
    if ord == 0:
        return (size != 0).sum(over, dtype=size.dtype, keepdims=True)
    if ord == 1:
        return size.sum(over, keepdims=True)
    if math.isinf(ord):
        extreme = size.max(over, keepdims=True, initial=0) if ord > 0 else size.min(over, keepdims=True)
        return jnp.where(jnp.isnan(size).any(over, keepdims=True), jnp.nan, extreme)  # XLA may drop a NaN
    return (size**ord).sum(over, keepdims=True) ** (1 / ord)


def _slope(x: jax.Array, norm: jax.Array, ord: float, over: Shape, share_ties: bool = True) -> jax.Array:
    """The norm's gradient. It is 0 where the norm has a corner at 0."""
    if ord == 0:
        return jnp.zeros_like(x)
    if ord == 1:
        return unit_sign(x)
    if math.isinf(ord):
        is_extreme = jnp.abs(x) == _norm(x, ord, over)
        ties = is_extreme.sum(over, dtype=norm.dtype, keepdims=True)
        return jnp.where(is_extreme, unit_sign(x), 0) / (jnp.maximum(ties, 1) if share_ties else 1)
    safe_norm = jnp.where(norm == 0, 1, norm)
    if ord == 2:
        return jnp.where(norm == 0, 0, x / safe_norm)
    flat = (x == 0) | (norm == 0)
    return jnp.where(flat, 0, unit_sign(x) * (jnp.abs(jnp.where(flat, 1, x)) / safe_norm) ** (ord - 1))


def _vector_norm(x: jax.Array, *, ord: float, dim: Dims, keepdim: bool, dtype: DType | None) -> jax.Array:
    over = axes(dim, x.ndim)
    if (ord < 0 or ord == math.inf) and any(x.shape[axis] == 0 for axis in over):
        raise RuntimeError(
            f"linalg.vector_norm cannot compute the {ord:g} norm on an empty tensor or dimension, "
            "because the operation does not have an identity"
        )
    norm = _norm(x, ord, over)
    return norm if keepdim else norm.squeeze(over)


def _vector_norm_grad(grad: jax.Array, x: jax.Array, out: jax.Array, ord: float, dim: Dims, keepdim: bool) -> jax.Array:
    grad, norm = (restore(each, dim, keepdim, x.ndim) for each in (grad, out))
    return grad * _slope(x, norm, ord, axes(dim, x.ndim))


def norm_dtype(name: str, own: DType, wanted: DType | None) -> DType:
    """The dtype that a norm is computed in: the input's own, or a wider one of its kind."""
    check_inexact(name, own)
    if wanted is None:
        return own
    if dtypes.checked(wanted)._category != own._category:
        kind = "complex" if own.is_complex else "real"
        raise RuntimeError(f"{name}: dtype should be {kind} for {kind} inputs, but got {wanted._label}")
    if promotion.promote_types(own, wanted) is not wanted:
        raise RuntimeError(
            f"{name}: the dtype of the input ({own._label}) should be convertible "
            f"without narrowing to the specified dtype ({wanted._label})"
        )
    return wanted


def _policy(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> DType:
    return norm_dtype(name.replace("linalg_", "linalg."), participants[0].dtype, options.get("dtype"))


VECTOR_NORM = Op(
    "linalg_vector_norm",
    _vector_norm,
    grads={"x": _vector_norm_grad},
    promote=_policy,
    kink=Kink("the gradient at 0 is 0", lambda x, out, ord: (out == 0).any() | ((ord != 2) & (x == 0).any())),
)


def _other_axes(dim: int, ndim: int) -> Shape:
    return tuple(axis for axis in range(ndim) if axis != geometry.wrap_dim(dim, ndim))


def _renorm(x: jax.Array, maxnorm: jax.Array, *, p: float, dim: int) -> jax.Array:
    norm, limit = _norm(x, p, _other_axes(dim, x.ndim)), jnp.real(maxnorm)
    return x * jnp.where(norm > limit, limit / (norm + _RENORM_EPSILON), 1)


def _renorm_grad(grad: jax.Array, x: jax.Array, maxnorm: jax.Array, p: float, dim: int) -> jax.Array:
    over, limit = _other_axes(dim, x.ndim), jnp.real(maxnorm)
    too_long = _norm(x, p, over) > limit
    x = jnp.where(too_long, x, 1)
    norm = _norm(x, p, over)
    along = jnp.real(jnp.conj(x) * grad).sum(over, keepdims=True)
    divisor = norm + _RENORM_EPSILON
    return jnp.where(too_long, limit / divisor * (grad - _slope(x, norm, p, over) * along / divisor), grad)


RENORM = Op(
    "renorm",
    _renorm,
    grads={"x": _renorm_grad},
    promote=_policy,
    kink=Kink("a norm's gradient at 0 is 0", lambda x: x == 0),
)


def _differences(a: jax.Array, b: jax.Array) -> jax.Array:
    return a[..., :, None, :] - b[..., None, :, :]


def _cdist(a: jax.Array, b: jax.Array, *, p: float, by_product: bool) -> jax.Array:
    if a.shape[-1] != b.shape[-1]:
        raise RuntimeError(f"X1 and X2 must have the same number of columns. X1: {a.shape[-1]} X2: {b.shape[-1]}")
    geometry.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if not by_product:
        return _norm(_differences(a, b), p, (-1,)).squeeze(-1)
    squares = (a * a).sum(-1)[..., :, None] + (b * b).sum(-1)[..., None, :] - 2 * a @ b.mT
    return jnp.sqrt(jnp.maximum(squares, 0))


def _cdist_grad(grad: jax.Array, a: jax.Array, b: jax.Array, out: jax.Array, p: float, by_product: bool) -> jax.Array:
    if by_product:
        weights = jnp.where(out == 0, 0, grad / jnp.where(out == 0, 1, out))
        return a * weights.sum(-1, keepdims=True) - weights @ b
    return (grad[..., None] * _slope(_differences(a, b), out[..., None], p, (-1,), share_ties=False)).sum(-2)


CDIST = Op(
    "cdist",
    _cdist,
    grads={
        "a": _cdist_grad,
        "b": lambda grad, a, b, out, p, by_product: _cdist_grad(grad.mT, b, a, out.mT, p, by_product),
    },
    promote=promotion.excluding(promotion.same_floating, dtypes.COMPLEX),
    kink=Kink(
        "the gradient at distance 0 is 0, and for p = inf each tied coordinate gets all of it",
        lambda a, b, out, p: (out == 0).any() | (p == math.inf) | ((p != 2) & (_differences(a, b) == 0).any()),
    ),
)


def _order(name: str, value: Any) -> float:
    if isinstance(value, str) or value is None:
        raise TypeError(f"{name}(): the order must be a number, not {type(value).__name__}")
    if isinstance(value, complex):
        raise RuntimeError(f"{name}: Expected a non-complex scalar as the order of norm.")
    return float(value)


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The `ord`-norm over some dims, or all."""
    check_tensors("linalg.vector_norm", x=x)
    return VECTOR_NORM(
        x, ord=_order("linalg.vector_norm", ord), dim=hashable(dim), keepdim=keepdim, dtype=dtype, out=out
    )


@as_one_op("dist")
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The `p`-norm of `input - other`."""
    check_tensors("dist", input=input, other=other)
    return vector_norm(input - other, p)


def renorm(input: Tensor, p: float, dim: int, maxnorm: float, *, out: Tensor | None = None) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is over `maxnorm`."""
    check_tensors("renorm", input=input)
    if _order("renorm", p) <= 0:
        raise RuntimeError("renorm: non-positive-norm not supported")
    if maxnorm < 0:
        raise RuntimeError(f"renorm: expected maxnorm to be >= 0 but got {maxnorm}")
    if input.ndim < 2:
        raise RuntimeError(f"renorm: input needs at least 2 dimensions, got {input.ndim} dimensions")
    return RENORM(input, maxnorm, p=float(p), dim=dim, out=out)


def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "use_mm_for_euclid_dist_if_necessary") -> Tensor:
    """The `p`-norm distance from each row of `x1` to each row of `x2`."""
    check_tensors("cdist", x1=x1, x2=x2)
    if compute_mode not in _COMPUTE_MODES:
        raise ValueError(f"{compute_mode} is not a valid value for compute_mode")
    if x1.ndim < 2 or x2.ndim < 2:
        raise RuntimeError(f"cdist only supports at least 2D tensors, X1 got: {x1.ndim}D, X2 got: {x2.ndim}D")
    if _order("cdist", p) < 0:
        raise RuntimeError("cdist only supports non-negative p values")
    by_product = p == 2 and max(x1.shape[-2], x2.shape[-2]) > _COMPUTE_MODES[compute_mode]
    return CDIST(x1, x2, p=float(p), by_product=by_product)


class Methods:
    dist = dist
    renorm, renorm_ = renorm, in_place(renorm)
