"""The `LKJCholesky` distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.utils import broadcast_all
from eagergrad.distributions.wishart import _bartlett_factor

__all__ = ["LKJCholesky"]


class LKJCholesky(_Parametric):
    """The Cholesky factor of a correlation matrix whose density is in proportion to `det ** (concentration - 1)`."""

    arg_constraints: Any = {"concentration": constraints.positive}
    support = constraints.corr_cholesky

    def __init__(self, dim: int, concentration: Tensor | float = 1.0, validate_args: bool | None = None) -> None:
        if dim < 2:
            raise ValueError(f"Expected dim to be an integer greater than or equal to 2. Found dim={dim}.")
        self.dim = dim
        (self.concentration,) = broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    def _row_laws(self) -> tuple[Tensor, Tensor]:
        """The rows are independent, and the square of each one's diagonal element is Beta with these parameters."""
        halves = eagergrad.arange(self.dim, dtype=self.concentration.dtype, device=self.concentration.device) / 2
        return self.concentration.unsqueeze(-1) + halves.flip(0), halves

    @eagergrad.no_grad()
    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape, (shapes, _) = self._extended_shape(sample_shape), self._row_laws()
        rows = _bartlett_factor(shapes.expand(shape[:-1]))
        return rows / eagergrad.linalg.vector_norm(rows, dim=-1, keepdim=True)

    def log_prob(self, value: Tensor) -> Tensor:
        a, b = (each[..., 1:] for each in self._row_laws())
        diagonal = self._checked(value).diagonal(0, -2, -1)[..., 1:]
        return (2 * (a - 1) * diagonal.log() - b * math.log(math.pi) - a.lgamma() + (a + b).lgamma()).sum(-1)
