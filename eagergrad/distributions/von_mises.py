"""The `VonMises` distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.utils import _uniform, broadcast_all

__all__ = ["VonMises"]


def _log_modified_bessel_fn(x: Tensor, order: int = 0) -> Tensor:
    return (eagergrad.special.i0e, eagergrad.special.i1e)[order](x).log() + x


def _centred_angles(concentration: Tensor) -> Tensor:
    """Best and Fisher's method, which rejects draws from a wrapped Cauchy distribution."""
    root = (1 + 4 * concentration**2).sqrt()
    rho = 2 * concentration / (1 + root + (2 * (1 + root)).sqrt())  # in this form it does not cancel near zero
    r = (rho + 1 / rho) / 2
    angles, is_open = eagergrad.full_like(r, math.nan), r.isfinite()
    while is_open.any():
        turn, level = _uniform((2, *r.shape), r)
        z = (2 * math.pi * turn).cos()
        cosine = (1 + r * z) / (r + z)
        c = concentration * (r - cosine)
        accepted = is_open & ~(c * (1 - c).exp() < level)
        angles = eagergrad.where(accepted, (0.5 - turn).sign() * cosine.clamp(-1, 1).acos(), angles)
        is_open = is_open & ~accepted
    return angles


class VonMises(_Parametric):
    """A distribution of angles around `loc`. Samples lie in [-π, π), and `variance` is the circular one."""

    arg_constraints: Any = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real

    def __init__(self, loc: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 1 - eagergrad.special.i1e(self.concentration) / eagergrad.special.i0e(self.concentration)

    @eagergrad.no_grad()
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        angles = self.loc + _centred_angles(self.concentration.double().expand(self._extended_shape(sample_shape)))
        return ((angles + math.pi) % math.tau - math.pi).to(self.loc.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        closeness = (self._checked(value) - self.loc).cos() - 1
        return self.concentration * closeness - (math.tau * eagergrad.special.i0e(self.concentration)).log()
