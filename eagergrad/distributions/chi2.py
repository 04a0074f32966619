"""The `Chi2` distribution."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.gamma import Gamma

__all__ = ["Chi2"]


class Chi2(Gamma):
    """The sum of `df` squared standard Gaussians."""

    arg_constraints: Any = {"df": constraints.positive}

    def __init__(self, df: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(0.5 * df, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        return 2 * self.concentration
