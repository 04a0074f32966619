"""A line search for the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6).

The constants and safeguards are those that PyTorch's search behaves by, so that both try the same steps.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

_DECREASE, _CURVATURE, _NARROWEST = 1e-4, 0.9, 1e-9


class Trial(NamedTuple):
    """The objective at one step length along the direction."""

    step: float
    loss: float
    slope: float
    grad: Any


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where in [low, high] the cubic through two trials is least; the midpoint if it has no minimum."""
    left, right = (a, b) if a.step <= b.step else (b, a)
    try:
        mixed = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.step - b.step)
        root = math.sqrt(mixed * mixed - a.slope * b.slope)
        share = (right.slope + root - mixed) / (right.slope - left.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        share = math.nan
    if math.isnan(share):
        return (low + high) / 2
    return min(max(right.step - (right.step - left.step) * share, low), high)


class WolfeSearch:
    """`evaluate(step)` gives a trial. At most `budget` follow the first; `reach` is the direction's largest element."""

    def __init__(self, evaluate: Callable[[float], Trial], origin: Trial, reach: float, budget: int) -> None:
        self._evaluate, self._origin, self._reach, self._budget = evaluate, origin, reach, budget
        self.evaluations = 0

    def run(self, step: float) -> Trial:
        """Lengthen the step until it passes a minimum, and then close in on that."""
        previous, trial = self._origin, self._try(step)
        while self.evaluations <= self._budget:
            if self._too_high(trial) or (self.evaluations > 2 and trial.loss >= previous.loss):
                return self._zoom(previous, trial)
            if self._flat_enough(trial):
                return trial
            if trial.slope >= 0:
                return self._zoom(previous, trial)
            nearest = trial.step + 0.01 * (trial.step - previous.step)
            previous, trial = trial, self._try(_cubic_minimum(previous, trial, nearest, 10 * trial.step))
        return self._origin if self._origin.loss <= trial.loss else trial

    def _zoom(self, first: Trial, second: Trial) -> Trial:
        best, other = (first, second) if first.loss <= second.loss else (second, first)
        stalled = False
        while self.evaluations <= self._budget:
            low, high = sorted((best.step, other.step))
            if (high - low) * self._reach < _NARROWEST:
                break
            step, margin = _cubic_minimum(best, other, low, high), 0.1 * (high - low)
            # A step may hug an end of the bracket once. After that it is pushed in, so the bracket keeps shrinking.
            hugs = min(high - step, step - low) < margin
            if hugs and (stalled or not low < step < high):
                step, hugs = high - margin if high - step < step - low else low + margin, False
            stalled = hugs
            trial = self._try(step)
            if self._too_high(trial) or trial.loss >= best.loss:
                best, other = (best, trial) if best.loss <= trial.loss else (trial, best)
            elif self._flat_enough(trial):
                return trial
            else:
                best, other = trial, best if trial.slope * (other.step - best.step) >= 0 else other
        return best

    def _try(self, step: float) -> Trial:
        self.evaluations += 1
        return self._evaluate(step)

    def _too_high(self, trial: Trial) -> bool:
        return trial.loss > self._origin.loss + _DECREASE * trial.step * self._origin.slope

    def _flat_enough(self, trial: Trial) -> bool:
        return abs(trial.slope) <= -_CURVATURE * self._origin.slope
