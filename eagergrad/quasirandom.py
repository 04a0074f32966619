"""Low-discrepancy sequences."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.stats import qmc

import eagergrad
from eagergrad import Tensor

__all__ = ["SobolEngine"]


class SobolEngine:
    """Sobol points in the unit cube, from Joe and Kuo's direction numbers.

    `scramble` applies a random linear scramble and digital shift, drawn from `seed` or else the default stream.
    """

    MAXBIT = 30
    MAXDIM = 21201

    def __init__(self, dimension: int, scramble: bool = False, seed: int | None = None) -> None:
        if not 1 <= dimension <= self.MAXDIM:
            raise ValueError(f"Supported range of dimensionality for SobolEngine is [1, {self.MAXDIM}]")
        self.dimension, self.scramble, self.seed, self.num_generated = dimension, scramble, seed, 0
        # A row for each bit of a point's index. SciPy ships the table, but has no public way to read it.
        self._directions = qmc.Sobol(dimension, scramble=False, bits=self.MAXBIT)._sv.T.astype(np.int64)
        self._shift = np.zeros(dimension, np.int64)
        if scramble:
            self._scramble()

    def _scramble(self) -> None:
        generator = None if self.seed is None else eagergrad.Generator().manual_seed(self.seed)
        shift, mixing = (
            eagergrad.randint(2, (self.dimension, *[self.MAXBIT] * rank), generator=generator, device="cpu").numpy()
            for rank in (1, 2)
        )
        places = 1 << np.arange(self.MAXBIT)
        self._shift = shift @ places
        # Each binary digit gains a random choice of the digits before it, modulo two.
        choices = (np.tril(mixing, -1) + np.eye(self.MAXBIT, dtype=np.int64)) @ places[::-1]
        self._directions = (np.bitwise_count(self._directions[..., None] & choices) & 1) @ places[::-1]

    def _point(self, index: int) -> Any:
        gray_code = index ^ (index >> 1)
        chosen = [bit for bit in range(self.MAXBIT) if gray_code >> bit & 1]
        return self._shift ^ np.bitwise_xor.reduce(self._directions[chosen])

    def draw(self, n: int = 1, out: Tensor | None = None, dtype: Any = None) -> Tensor:
        """The next `n` points, as rows."""
        first = self.num_generated
        if not 0 <= n <= 2**self.MAXBIT - first:
            raise RuntimeError(f"Cannot draw {n} points after {first}: the sequence has 2**{self.MAXBIT}")
        # A point differs from the one before by the direction of its index's lowest set bit.
        indices = np.arange(first + 1, first + n)
        steps = np.vstack([self._point(first), self._directions[np.bitwise_count(indices ^ (indices - 1)) - 1]])
        points = np.bitwise_xor.accumulate(steps)[:n] / 2**self.MAXBIT
        result = eagergrad.tensor(points, dtype=dtype or eagergrad.get_default_dtype(), device="cpu")
        self.num_generated += n
        return result if out is None else out.resize_(result.shape).copy_(result)

    def draw_base2(self, m: int, out: Tensor | None = None, dtype: Any = None) -> Tensor:
        """The next `2 ** m` points. They must bring the total to a power of two, at which the points are balanced."""
        total = self.num_generated + 2**m
        if total.bit_count() != 1:
            raise ValueError(
                f"The balance properties of Sobol' points require n to be a power of 2, "
                f"and {self.num_generated} + 2**{m} is not. `SobolEngine.draw` takes any number."
            )
        return self.draw(2**m, out, dtype)

    def reset(self) -> SobolEngine:
        """Go back to the first point."""
        self.num_generated = 0
        return self

    def fast_forward(self, n: int) -> SobolEngine:
        """Skip `n` points."""
        self.num_generated += n
        return self

    def __repr__(self) -> str:
        scramble = ", scramble=True" if self.scramble else ""
        seed = "" if self.seed is None else f", seed={self.seed}"
        return f"{type(self).__name__}(dimension={self.dimension}{scramble}{seed})"
