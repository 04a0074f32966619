"""Covariance and correlation matrices, composed from other ops."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._backend.value_checks import require
from eagergrad._ops.forms import check_tensors

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["corrcoef", "cov"]


def _checked_weights(weights: jax.Array, *, name: str, observations: int) -> jax.Array:
    if weights.ndim > 1:
        raise RuntimeError(f"cov(): expected {name} to have one or fewer dimensions, but got {weights.ndim}")
    if weights.size != observations:
        raise RuntimeError(
            f"cov(): expected {name} to have the same numel as there are observations in the input, "
            f"but got {weights.size} != {observations}"
        )
    require(weights >= 0, RuntimeError, f"cov(): {name} cannot be negative")
    require(observations == 0 or weights.sum() != 0, RuntimeError, "cov(): weights sum to zero, can't be normalized")
    return weights


CHECKED_WEIGHTS = Op("cov_weights", _checked_weights, grads={"weights": rules.passthrough}, node="AliasBackward0")


def _weights(observations: int, fweights: Tensor | None, aweights: Tensor | None) -> Tensor | None:
    weights = None
    if fweights is not None:
        if fweights.dtype._category != dtypes.INTEGER:
            raise RuntimeError(f"cov(): expected fweights to have integral dtype, but got {fweights.dtype._label}")
        weights = CHECKED_WEIGHTS(fweights, name="fweights", observations=observations)
    if aweights is not None:
        if not aweights.dtype.is_floating_point:
            raise RuntimeError(
                f"cov(): expected aweights to have floating point dtype, but got {aweights.dtype._label}"
            )
        aweights = CHECKED_WEIGHTS(aweights, name="aweights", observations=observations)
        if weights is None:
            return aweights
        return CHECKED_WEIGHTS(weights * aweights, name="weights", observations=observations)
    return weights


def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """The covariances of the rows. `fweights` counts repeats of each column, and `aweights` gives its importance."""
    check_tensors("cov", input=input)
    if input.ndim > 2:
        raise RuntimeError(f"cov(): expected input to have two or fewer dimensions, but got {input.ndim}")
    if input.dtype is dtypes.bool_:
        raise RuntimeError("cov(): bool dtype is not supported for input")
    if input.dtype in dtypes.HALVES:  # the sums overflow long before their quotient does
        if aweights is not None and aweights.dtype in dtypes.HALVES:
            aweights = aweights.float()
        return cov(input.float(), correction=correction, fweights=fweights, aweights=aweights).to(input.dtype)
    rows = input if input.ndim == 2 else input.reshape(1, input.numel())
    observations = rows.shape[1]
    weights = _weights(observations, fweights, aweights)
    freedom: Any
    if weights is None:
        centred = weighted = rows - rows.sum(1, keepdim=True) / observations
        freedom = max(observations - correction, 0)
        if freedom == 0:
            warnings.warn(
                "cov(): degrees of freedom is <= 0: correction should be less than the count", stacklevel=caller_level()
            )
    else:
        total = weights.sum()
        centred = rows - (rows * weights).sum(1, keepdim=True) / total
        weighted = centred * weights
        lost = correction if aweights is None else correction * (weights * aweights).sum() / total
        freedom = (total - lost).clamp(min=0)
    return (centred @ weighted.t().conj() / freedom).squeeze()


def corrcoef(input: Tensor) -> Tensor:
    """Pearson's correlation coefficients of the rows."""
    covariances = cov(input)
    if covariances.ndim == 0:
        return covariances / covariances  # 1, or NaN for a constant
    deviations = covariances.diag().real.sqrt()
    ratios = covariances / deviations.unsqueeze(1) / deviations
    if ratios.dtype.is_complex:
        return ratios.real.clamp(-1, 1) + 1j * ratios.imag.clamp(-1, 1)
    return ratios.clamp(-1, 1)


class Methods:
    corrcoef = corrcoef
    cov = cov
