"""Gradient clipping: one kernel to measure, one to scale, and no wait for the device."""

from __future__ import annotations

import functools
import math
import types
import warnings
from collections.abc import Iterable
from typing import Any

import jax

import eagergrad
from eagergrad import Tensor, no_grad
from eagergrad._autograd import inplace
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import jnp
from eagergrad._core.kernel import Kernel
from eagergrad._overrides import protocol
from eagergrad.nn._gradients import by_device

__all__ = ["clip_grad_norm", "clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_", "get_total_norm"]

_Tensors = Tensor | Iterable[Tensor]


def _widened(array: jax.Array) -> jax.Array:
    return cast(array, jnp.promote_types(array.dtype, jnp.float32))


def _total_norm(*tensors: jax.Array, order: float) -> jax.Array:
    magnitudes = [jnp.abs(_widened(tensor)) for tensor in tensors]
    if math.isinf(order):
        extreme = jnp.max if order > 0 else jnp.min
        # A backend's max may drop NaN, which must reach the caller.
        parts = [jnp.where(jnp.isnan(each).any(), jnp.nan, extreme(each)) for each in magnitudes]
        norm = functools.reduce(jnp.maximum if order > 0 else jnp.minimum, parts)
    elif order == 0:  # as the norm of the tensors' norms, it counts tensors
        norm = sum(cast((each != 0).any(), each.dtype) for each in magnitudes)  # type: ignore[assignment]
    elif order == 2:
        norm = jnp.sqrt(sum((each * each).sum() for each in magnitudes))
    else:
        norm = sum((each**order).sum() for each in magnitudes) ** (1 / order)
    return cast(norm, jnp.finfo(jnp.result_type(*tensors)).dtype)


def _scaled(*operands: jax.Array) -> list[jax.Array]:
    *grads, max_norm, total_norm = operands
    total_norm = _widened(total_norm)
    factor = jnp.minimum(cast(max_norm, total_norm.dtype) / (total_norm + 1e-6), 1)
    return [_widened(grad) * cast(factor, _widened(grad).dtype) for grad in grads]


def _clamped(*operands: jax.Array) -> list[jax.Array]:
    *grads, bound = operands
    return [jnp.clip(grad, -cast(bound, grad.dtype), cast(bound, grad.dtype)) for grad in grads]


_TOTAL_NORM = Kernel("total_norm", _total_norm)
_SCALE = Kernel("clip_grad_norm_", _scaled)
_CLAMP = Kernel("clip_grad_value_", _clamped)


def _listed(tensors: _Tensors) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _grads_of(parameters: _Tensors) -> list[Tensor]:
    return [grad for parameter in _listed(parameters) if (grad := parameter.grad) is not None]


def _number(value: Any) -> Any:
    return float(value) if isinstance(value, int) else value


def get_total_norm(
    tensors: _Tensors, norm_type: float | str = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of all elements together, off the tape. Only `error_if_nonfinite` makes it wait for the value."""
    options = {"order": float(norm_type)}
    listed = _listed(tensors)
    norms = [_TOTAL_NORM.run(each, options)[1][0] for each in by_device(listed)]
    if not norms:
        return eagergrad.tensor(0.0)
    total = norms[0]
    if len(norms) > 1:
        gathered = [norm.to(total.device) for norm in norms]
        total = _TOTAL_NORM.run(gathered, {"order": options["order"] or 1.0})[1][0]
    if error_if_nonfinite and not math.isfinite(total.item()):
        raise RuntimeError(
            f"The total norm of order {float(norm_type)} for gradients from `parameters` is non-finite, so it cannot "
            "be clipped. To scale the gradients by it anyway, set `error_if_nonfinite=False`"
        )
    return total.as_subclass(type(listed[0])) if protocol.overrides(type(listed[0])) else total


def _scale(grads: list[Tensor], max_norm: float, total_norm: Tensor) -> None:
    for each in by_device(grads):
        device = each[0].device
        norm = total_norm if total_norm.device is device else total_norm.to(device)
        inplace.update(_SCALE, each, _number(max_norm), norm)


@no_grad()
def clip_grads_with_norm_(
    parameters: _Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale the gradients by `max_norm / total_norm`, if that is below one."""
    _scale(_grads_of(parameters), max_norm, total_norm)


def clip_grad_norm_(
    parameters: _Tensors,
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Returns the norm that they had.

    Call it between `backward` and the optimiser's step.

    Args:
        parameters: a tensor, or an iterable of them. Those without a gradient are skipped.
        max_norm: the bound.
        norm_type: the p of the norm, which may be `inf`.
        error_if_nonfinite: raise if the norm is NaN or infinite.
        foreach: a hint that changes nothing.

    Example:
        >>> weight = nn.Parameter(torch.zeros(2))
        >>> weight.grad = torch.tensor([3., 4.])
        >>> nn.utils.clip_grad_norm_([weight], max_norm=1.0), weight.grad
        (tensor(5.), tensor([0.6000, 0.8000]))
    """
    listed = _listed(parameters)
    if not listed and isinstance(parameters, types.GeneratorType):
        warnings.warn("`parameters` is an empty generator, no gradient clipping will occur.", stacklevel=2)
    grads = _grads_of(listed)
    total_norm = get_total_norm(grads, norm_type, error_if_nonfinite)
    _scale(grads, max_norm, total_norm)
    return total_norm


def clip_grad_norm(*args: Any, **kwargs: Any) -> Tensor:
    """The deprecated spelling of `clip_grad_norm_`."""
    message = "`torch.nn.utils.clip_grad_norm` is now deprecated in favor of `torch.nn.utils.clip_grad_norm_`."
    warnings.warn(message, FutureWarning, stacklevel=2)
    return clip_grad_norm_(*args, **kwargs)


def clip_grad_value_(parameters: _Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp every element of the gradients to within `clip_value` of zero."""
    for grads in by_device(_grads_of(parameters)):
        inplace.update(_CLAMP, grads, _number(clip_value))
