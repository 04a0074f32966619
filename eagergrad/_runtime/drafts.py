"""Compile a new call with cheap settings, and again with the full ones if it recurs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import jax

from eagergrad._backend.numbers import Number
from eagergrad._runtime import options, policy
from eagergrad._runtime.executable import Executable
from eagergrad._runtime.values import Array


class Draft(Executable):
    """It stands for the executables that `build` makes, given further options. `load` is that of one launch."""

    def __init__(self, build: Callable[[options.Options], Executable], load: float) -> None:
        self._build, self._load, self._launched = build, load, 0.0
        self._current = build(options.CHEAP)
        self._final: Executable | None = None

    def __call__(self, arrays: list[Array], numbers: Sequence[Number]) -> Sequence[jax.Array]:
        if self._final is None and self._launched >= policy.MOST_LOAD_OF_A_DRAFT * policy.HEAD_START:
            self._final = self._build(())
        elif self._final is not None and self._launched >= policy.MOST_LOAD_OF_A_DRAFT:
            self._current = self._final
        self._launched += self._load
        return self._current(arrays, numbers)
