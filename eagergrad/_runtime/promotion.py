"""When something that recurs is compiled: once the work spent on it would have paid for that."""

from __future__ import annotations

import math
from typing import Any

from eagergrad._runtime import cache, forks, policy
from eagergrad._runtime.executable import Executable

_training_step = 0
_heavy_steps = 0  # in a row, up to the last one
_bytes_of_step = 0  # that the present one has touched outside fused programs


def count_bytes(nbytes: int) -> None:
    global _bytes_of_step
    _bytes_of_step += nbytes


def count_training_step() -> None:
    global _training_step, _heavy_steps, _bytes_of_step
    _heavy_steps = _heavy_steps + 1 if _bytes_of_step >= policy.BYTES_OF_A_HEAVY_STEP else 0
    _training_step, _bytes_of_step = _training_step + 1, 0


class Promoted(cache.Entry):
    """A call, or a sequence of them. Its subclass says how to build the executable, from any `context`."""

    steps = 0  # the primitives of its program
    price = math.inf  # of compiling it, once its steps are known
    work = 0.0  # that compiled code would have saved so far
    training_steps = 0  # in which it has run
    _first_step = _last_step = -1
    _executable: Executable | None = None

    def _build(self, *context: Any) -> Executable:
        raise NotImplementedError

    def _set_steps(self, steps: int) -> None:
        self.steps, self.price = steps, policy.COMPILATION + steps * policy.COMPILED_STEP

    def executable(self, *context: Any) -> Executable:
        """Start compiling, unless that has begun. Launching the result waits for it to end."""
        if self._executable is None:
            self._executable = self._build(*context)
            cache.charge(self, policy.EXECUTABLE_BYTES + self.steps * policy.EXECUTABLE_BYTES_PER_STEP)
        return self._executable

    def forget_executable(self) -> None:
        """JAX's devices have been replaced, so compile again at the next run."""
        self._executable = None
        vars(self).pop("_jitted", None)

    @property
    def _recurs_in_a_heavy_loop(self) -> bool:
        return self.training_steps > 1 and _heavy_steps > 0

    def _weight(self) -> float:
        """Note a run in the present training step, and return how many times over its work counts."""
        if self._last_step != _training_step:
            self._first_step = self._first_step if self.training_steps else _training_step
            self._last_step = _training_step
            self.training_steps += 1
        elapsed = _training_step - self._first_step
        if _heavy_steps >= policy.STEPS_OF_A_HEAVY_LOOP and self.training_steps > elapsed > 0:
            return math.inf
        least = max(policy.STEPS_OF_A_STEADY_LOOP, elapsed * policy.SHARE_OF_A_STEADY_LOOP)
        return policy.STEADY_WEIGHT if self.training_steps > least else 1

    def _spend(self, work: float, *context: Any) -> None:
        self.work += work
        if self.work >= self.price * policy.HEAD_START and forks.has_xla:
            self.executable(*context)
