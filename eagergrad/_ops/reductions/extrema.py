"""Largest and smallest elements. Along one dim a tie goes to the first index; otherwise ties share the gradient."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

import jax

from eagergrad._autograd.inplace import deliver
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend import arrays
from eagergrad._backend.namespaces import jnp
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors, named_result
from eagergrad._ops.reductions.dims import (
    AxisAndKeepdims,
    Dims,
    axes,
    check_nonempty,
    check_real,
    drop,
    lanes,
    one_dim,
    reduce_by,
    respelled_pair,
    restore,
)
from eagergrad._ops.reductions.picking import picks_one

if TYPE_CHECKING:
    from eagergrad import return_types
    from eagergrad._tensor import Tensor

__all__ = ["amax", "amin", "aminmax", "argmax", "argmin", "max", "min"]


def _share(grad: jax.Array, winners: jax.Array, over: tuple[int, ...] | None) -> jax.Array:
    return grad / winners.sum(over, dtype=jnp.int32, keepdims=True).astype(grad.dtype)


def shared_among_equals(grad: jax.Array, x: jax.Array, out: jax.Array) -> jax.Array:
    """The rule of an op that returns one element of the whole tensor. NaNs count as equal."""
    winners = (x == out) | (jnp.isnan(x) & jnp.isnan(out))
    return jnp.where(winners, _share(grad, winners, None), 0)


def _amax_grad(grad: jax.Array, x: jax.Array, out: jax.Array, dim: Dims, keepdim: bool) -> jax.Array:
    winners = x == restore(out, dim, keepdim, x.ndim)
    # A NaN result equals nothing, and its whole lane gets NaN, as in PyTorch.
    return arrays.times_mask(_share(restore(grad, dim, keepdim, x.ndim), winners, axes(dim, x.ndim)), winners)


def _extreme(name: str, reduce: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    def forward(x: jax.Array, *, dim: Dims = None, keepdim: bool = False) -> jax.Array:
        check_real(name, x, NotImplementedError)
        check_nonempty(name, x, dim)
        return reduce(x, axes(dim, x.ndim), keepdims=keepdim)

    return forward


def _aminmax(x: jax.Array, *, dim: int | None, keepdim: bool) -> list[jax.Array]:
    return [_extreme("aminmax", reduce)(x, dim=dim, keepdim=keepdim) for reduce in (jnp.min, jnp.max)]


def _aminmax_grad(
    grad_min: Any, grad_max: Any, x: jax.Array, min: jax.Array, max: jax.Array, dim: Dims, keepdim: bool
) -> Any:
    pairs = ((grad_min, min), (grad_max, max))
    return sum(_amax_grad(grad, x, out, dim, keepdim) for grad, out in pairs if grad is not None)


def _position(name: str, find: Callable[[jax.Array, int], jax.Array]) -> Op:
    def forward(x: jax.Array, *, dim: int | None, keepdim: bool) -> jax.Array:
        check_real(name, x)
        if x.dtype == jnp.bool_:
            raise RuntimeError(f"{name}(): does not support bool input")
        check_nonempty(name, x, dim, IndexError)
        if dim is None:
            return find(x.ravel(), 0).reshape((1,) * x.ndim if keepdim else ())
        vectors, axis = lanes(x, dim)
        return drop(jnp.expand_dims(find(vectors, axis), axis), dim, keepdim, x.ndim)

    return Op(name, forward)


class _Forms(NamedTuple):
    """The three meanings of `max`, or of `min`."""

    overall: Op
    along: Op
    pairwise: str
    result: Any


def _forms(name: str, reduce: Callable[..., jax.Array], find: Callable[..., jax.Array], pairwise: str) -> _Forms:
    overall = Op(
        name,
        _extreme(name, reduce),
        grads={"x": shared_among_equals},
        node=f"{name.title()}Backward1",
        kink=Kink("NaN elements share the gradient in PyTorch; JAX gives NaN", lambda out: jnp.isnan(out)),
    )
    return _Forms(overall, picks_one(name, find), pairwise, named_result(name, "values", "indices"))


_MAX = _forms("max", jnp.max, arrays.argmax, "maximum")
_MIN = _forms("min", jnp.min, arrays.argmin, "minimum")
AMAX = Op("amax", _extreme("amax", jnp.max), grads={"x": _amax_grad})
AMIN = Op("amin", _extreme("amin", jnp.min), grads={"x": _amax_grad})
AMINMAX = Op("aminmax", _aminmax, grads={"x": _aminmax_grad}, outputs=("min", "max"), optional_grads=True)
ARGMAX, ARGMIN = _position("argmax", arrays.argmax), _position("argmin", arrays.argmin)
_AMINMAX_RESULT = named_result("aminmax", "min", "max")


def _dispatch(
    forms: _Forms, input: Tensor, dim: Any, keepdim: bool, other: Any, out: Any, numpy: AxisAndKeepdims
) -> Any:
    name = forms.overall.name
    check_tensors(name, input=input)
    if numpy or type(keepdim) is not bool:
        dim, keepdim = respelled_pair(name, numpy, dim, keepdim)
    if other is None and isinstance(dim, TensorBase):
        dim, other = None, dim
    if dim is not None and other is None:
        return forms.result(*forms.along(input, dim=one_dim(name, {}, dim), keepdim=keepdim, out=out))
    if keepdim or dim is not None:
        raise TypeError(f"{name}() received an invalid combination of arguments: pass dim and keepdim, or other")
    if other is None:
        return forms.overall(input, out=out)
    return deliver(getattr(input, forms.pairwise)(other), out, forms.pairwise)


@overload
def max(input: Tensor, other: Tensor, /, *, out: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, *, other: Tensor | None = None, out: Tensor | None = None) -> Tensor: ...
@overload
def max(
    input: Tensor, dim: int = ..., keepdim: bool = False, *, out: Any = None, **numpy: Unpack[AxisAndKeepdims]
) -> return_types.max: ...
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    out: Any = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Any:
    """The largest element; or the values and indices of the largest along a dim; or `maximum` with another tensor.

    Args:
        dim: one dim. Of equal elements the first is named, and gets the gradient. `amax` takes several dims.
        keepdim: leave that dim in the results, with size 1.

    Example:
        >>> x = torch.tensor([[1, 5], [7, 2]])
        >>> values, indices = x.max(dim=1)
        >>> x.max(), values, indices
        (tensor(7), tensor([5, 7]), tensor([1, 0]))
    """
    return _dispatch(_MAX, input, dim, keepdim, other, out, numpy)


def amax(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The largest values over some dims, or all."""
    return reduce_by(AMAX, input, dim, keepdim, numpy, out=out)


def argmax(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The index of the first largest element along a dim, or in the flattened tensor.

    The result is int64, and lacks that dim unless `keepdim`.

    Example:
        >>> torch.tensor([[0.1, 0.9], [0.8, 0.2]]).argmax(dim=1)
        tensor([1, 0])
    """
    return reduce_by(ARGMAX, input, dim, keepdim, numpy, out=out)


@overload
def min(input: Tensor, other: Tensor, /, *, out: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, *, other: Tensor | None = None, out: Tensor | None = None) -> Tensor: ...
@overload
def min(
    input: Tensor, dim: int = ..., keepdim: bool = False, *, out: Any = None, **numpy: Unpack[AxisAndKeepdims]
) -> return_types.min: ...
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
    out: Any = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Any:
    """The smallest element; or the values and indices of the smallest along a dim; or `minimum` with another tensor.

    The arguments are those of `max`.

    Example:
        >>> torch.tensor([[1, 5], [7, 2]]).min(dim=1).values
        tensor([1, 2])
    """
    return _dispatch(_MIN, input, dim, keepdim, other, out, numpy)


def amin(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The smallest values over some dims, or all."""
    return reduce_by(AMIN, input, dim, keepdim, numpy, out=out)


def argmin(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The index of the first smallest element along a dim, or in the flattened tensor."""
    return reduce_by(ARGMIN, input, dim, keepdim, numpy, out=out)


def aminmax(
    input: Tensor, *, dim: int | None = None, keepdim: bool = False, out: Any = None, **numpy: Unpack[AxisAndKeepdims]
) -> return_types.aminmax:
    """The smallest and the largest values along a dim, or of all."""
    return _AMINMAX_RESULT(*reduce_by(AMINMAX, input, dim, keepdim, numpy, out=out))


class Methods:
    amax = amax
    amin = amin
    aminmax = aminmax
    argmax = argmax
    argmin = argmin
    max = max
    min = min
