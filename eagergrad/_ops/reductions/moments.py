"""Variances and standard deviations."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Unpack

import jax

from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend.arrays import divide
from eagergrad._backend.callers import caller_level
from eagergrad._backend.dtypes import dtype
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.reductions.dims import AxisAndKeepdims, Dims, axes, count, reduce_by, restore

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["std", "std_mean", "var", "var_mean"]


def _inexact(name: str, participants: Any, options: Any) -> dtype:
    if not participants[0].dtype._differentiable:
        raise RuntimeError(f"{name}: std and var only support floating point and complex dtypes")
    return participants[0].dtype


def _mean(x: jax.Array, dim: Dims, keepdim: bool) -> jax.Array:
    return divide(x.sum(axes(dim, x.ndim), keepdims=keepdim), count(x, dim))


def _centred(x: jax.Array, dim: Dims) -> jax.Array:
    # Estimated from its first element, the mean of a constant lane is exact. That element may be an outlier, whose
    # rounding would swamp the other deviations, so these are measured from the estimate and then corrected.
    over = axes(dim, x.ndim)
    first = x[tuple(slice(1 if axis in over else None) for axis in range(x.ndim))]
    shifted = x - lax.stop_gradient(first + _mean(x - first, dim, keepdim=True))
    return shifted - _mean(shifted, dim, keepdim=True)


def _var(x: jax.Array, *, dim: Dims, keepdim: bool, correction: float) -> jax.Array:
    freedom = count(x, dim) - correction
    if freedom <= 0:
        warnings.warn(
            "var(): degrees of freedom is <= 0: correction should be less than the count", stacklevel=caller_level()
        )
    centred = _centred(x, dim)
    return divide(jnp.real(centred * jnp.conj(centred)).sum(axes(dim, x.ndim), keepdims=keepdim), max(freedom, 0))


def _std(x: jax.Array, *, dim: Dims, keepdim: bool, correction: float) -> jax.Array:
    return jnp.sqrt(_var(x, dim=dim, keepdim=keepdim, correction=correction))


def _var_grad(grad: jax.Array, x: jax.Array, dim: Dims, keepdim: bool, correction: float) -> jax.Array:
    grad, centred, freedom = restore(grad, dim, keepdim, x.ndim), _centred(x, dim), count(x, dim) - correction
    if freedom <= 0 and dim is None:
        return grad * jnp.where(centred == 0, jnp.nan, jnp.full((), jnp.inf, jnp.real(x).dtype))
    return grad * (2 / freedom if freedom > 0 else jnp.inf) * centred


def _std_grad(grad: jax.Array, x: jax.Array, out: jax.Array, dim: Dims, keepdim: bool, correction: float) -> jax.Array:
    flat = out == 0
    return _var_grad(jnp.where(flat, 0, grad / (2 * jnp.where(flat, 1, out))), x, dim, keepdim, correction)


def _plus_mean_grad(spread_grad: Any, grad_mean: Any, x: jax.Array, dim: Dims, keepdim: bool) -> jax.Array:
    if grad_mean is None:
        return spread_grad
    return spread_grad + restore(grad_mean, dim, keepdim, x.ndim) / count(x, dim)


def _var_mean_grad(grad: Any, grad_mean: Any, x: jax.Array, dim: Dims, keepdim: bool, correction: float) -> jax.Array:
    spread_grad = 0 if grad is None else _var_grad(grad, x, dim, keepdim, correction)
    return _plus_mean_grad(spread_grad, grad_mean, x, dim, keepdim)


def _std_mean_grad(
    grad: Any, grad_mean: Any, x: jax.Array, out: jax.Array, dim: Dims, keepdim: bool, correction: float
) -> jax.Array:
    spread_grad = 0 if grad is None else _std_grad(grad, x, out, dim, keepdim, correction)
    return _plus_mean_grad(spread_grad, grad_mean, x, dim, keepdim)


def _with_mean(name: str, spread: Any, rule: Any, kink: Kink | None = None) -> Op:
    def forward(x: jax.Array, *, dim: Dims, keepdim: bool, correction: float) -> tuple[jax.Array, jax.Array]:
        return spread(x, dim=dim, keepdim=keepdim, correction=correction), _mean(x, dim, keepdim)

    return Op(
        name, forward, grads={"x": rule}, outputs=("out", "mean"), optional_grads=True, promote=_inexact, kink=kink
    )


_CONSTANT = Kink("the deviation of a constant has gradient 0 in PyTorch, and NaN in JAX", lambda out: out == 0)
VAR = Op("var", _var, grads={"x": _var_grad}, promote=_inexact)
STD = Op("std", _std, grads={"x": _std_grad}, promote=_inexact, kink=_CONSTANT)
VAR_MEAN = _with_mean("var_mean", _var, _var_mean_grad)
STD_MEAN = _with_mean("std_mean", _std, _std_mean_grad, _CONSTANT)


def _spread(
    op: Op,
    input: Tensor,
    dim: Dims,
    unbiased: bool | None,
    keepdim: bool,
    correction: float | None,
    out: Any,
    numpy: AxisAndKeepdims,
) -> Any:
    if isinstance(dim, bool):  # `var(input, unbiased)`
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise TypeError(f"{op.name}() received an invalid combination of arguments: both unbiased and correction")
    if correction is None:
        correction = unbiased is None or unbiased
    return reduce_by(op, input, dim, keepdim, numpy, correction=float(correction), out=out)


def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The variance: squared deviations over the count less `correction`, which is 1 by default.

    Args:
        dim: an int or a tuple; by default, all dims.
        unbiased: the older way to choose a `correction` of 1 or 0.
        keepdim: leave those dims in the result, with size 1.

    Example:
        >>> x = torch.tensor([1., 3.])
        >>> x.var(), x.var(correction=0)
        (tensor(2.), tensor(1.))
    """
    return _spread(VAR, input, dim, unbiased, keepdim, correction, out, numpy)


def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: Tensor | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> Tensor:
    """The standard deviation: the square root of `var`, whose arguments it takes.

    Example:
        >>> torch.tensor([1., 3., 5.]).std()
        tensor(2.)
    """
    return _spread(STD, input, dim, unbiased, keepdim, correction, out, numpy)


def var_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: tuple[Tensor, Tensor] | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> tuple[Tensor, Tensor]:
    """`var` and `mean` at once."""
    return _spread(VAR_MEAN, input, dim, unbiased, keepdim, correction, out, numpy)


def std_mean(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float | None = None,
    out: tuple[Tensor, Tensor] | None = None,
    **numpy: Unpack[AxisAndKeepdims],
) -> tuple[Tensor, Tensor]:
    """`std` and `mean` at once."""
    return _spread(STD_MEAN, input, dim, unbiased, keepdim, correction, out, numpy)


class Methods:
    std = std
    var = var
