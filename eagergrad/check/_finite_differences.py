"""Finite differences in float64, along random directions."""

from __future__ import annotations

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from eagergrad.check._compare import Array, Arrays, Difference, Tolerance, all_finite, distance, widened
from eagergrad.check._passes import Unavailable, cotangent_name, summary, to_host
from eagergrad.check._tape import Run

# Relative to the tensor's size. The first suits most functions; the others are tried when it disagrees.
_STEPS = (1e-6, 1e-7, 1e-5, 1e-8, 1e-4)
_RTOL = 1e-5
_ROUNDING = 20 * np.finfo(np.float64).eps
_ELEMENTS_TO_TRY = 16


class NotSmooth(Unavailable):
    """The slope depends on the side from which it is taken, or on the step."""


class _Slope(NamedTuple):
    central: float
    kink_size: float  # the difference between the two one-sided slopes
    noise: float


def _inner(first: Array, second: Array) -> float:
    with np.errstate(all="ignore"):
        return float(np.sum(np.where(second == 0, 0, np.conj(first) * second).real))


class FiniteDifferences:
    """The derivatives of one order of a float64 run, from the results of the order below."""

    def __init__(self, run: Run, order: int, tolerance: Tolerance) -> None:
        self.run, self.order, self.claimed = run, order, run.results[order]
        self.rtol, self.atol = max(tolerance.rtol or 0, _RTOL), tolerance.atol or 0
        # An output without history, such as a running mean, is a constant by intent, however its values move.
        tracked = {name: seed for name, seed in run.probe.cotangents.items() if run.roots.get(name) is not None}
        self.seeds = tracked if order == 1 else run.probe.weights or {}
        self.point = {name: widened(to_host(leaf)) for name, leaf in run.subject.leaves.items()} | run.probe.moved
        self.point |= {cotangent_name(name): values for name, values in run.probe.cotangents.items()}
        self.centre = run.results[order - 1]
        self.rng = np.random.default_rng([run.subject.seed, 2])

    def _evaluate(self, name: str, values: Array) -> Arrays:
        probe = self.run.probe
        if name in self.run.subject.leaves:
            probe = dataclasses.replace(probe, moved=probe.moved | {name: values})
        else:
            moved = {key: values if cotangent_name(key) == name else old for key, old in probe.cotangents.items()}
            probe = dataclasses.replace(probe, cotangents=moved)
        try:
            results = Run(self.run.subject, probe, self.order - 1, wide=True, recorded=False).results[-1]
        except Exception as error:
            raise Unavailable(f"the function fails next to these inputs ({summary(error)})") from error
        if any(key not in results or results[key].shape != self.centre[key].shape for key in self.seeds):
            raise NotSmooth("the shape of an output changes next to these inputs")
        return results

    def _rise(self, results: Arrays) -> float:
        """Outputs are subtracted before they are summed, which keeps digits, and leaves constant infinities out."""
        rise = 0.0
        for name, seed in self.seeds.items():
            with np.errstate(all="ignore"):
                change = np.where(distance(results[name], self.centre[name]) == 0, 0, results[name] - self.centre[name])
            rise += _inner(change, seed)
        return rise

    def _slope(self, name: str, direction: Array, relative_step: float) -> _Slope:
        point = self.point[name]
        sizes = np.abs(point[np.isfinite(point)])
        step = relative_step * (float(np.sqrt(np.mean(sizes**2))) if sizes.any() else 1.0)
        up, down = (self._rise(self._evaluate(name, point + sign * step * direction)) / step for sign in (1, -1))
        terms = [np.nan_to_num(np.abs(self.centre[key]), posinf=0) * np.abs(seed) for key, seed in self.seeds.items()]
        noise = _ROUNDING * sum(float(np.linalg.norm(term)) for term in terms) / step
        return _Slope((up - down) / 2, abs(up + down), noise)

    def _agrees_along(self, name: str, direction: Array) -> bool:
        claimed = _inner(self.claimed[name], direction)
        size = float(np.linalg.norm(np.nan_to_num(self.claimed[name], posinf=0, neginf=0) * direction))
        slopes: dict[float, _Slope] = {}
        for step in _STEPS:
            slope = slopes[step] = self._slope(name, direction, step)
            allowed = self.rtol * size + self.atol * float(np.linalg.norm(direction))
            # A smaller step has more noise, which must not become an excuse.
            if abs(slope.central - claimed) <= allowed + min(slope.noise, slopes[_STEPS[0]].noise):
                return True
        for fine, coarse in itertools.pairwise(slopes[step] for step in sorted(slopes)):
            error = abs(fine.central - claimed) if np.isfinite(claimed) else abs(fine.central) + coarse.noise
            has_settled = abs(fine.central - coarse.central) <= error / 100
            # Where the function is smooth, the one-sided slopes converge with the step.
            if has_settled and fine.kink_size <= coarse.kink_size / 3 + error / 1000:
                return False
        if not all_finite([np.array([slope.central for slope in slopes.values()])]):
            raise NotSmooth(f"the function is not finite around this value of {name}")
        raise NotSmooth(f"the function has a kink or a jump at this value of {name}")

    def _direction(self, name: str) -> Array:
        point = self.point[name]
        real, imaginary = self.rng.standard_normal((2, *point.shape))
        return np.where(np.isfinite(point), real + 1j * imaginary if np.iscomplexobj(point) else real, 0)

    def disagreeing(self) -> list[str]:
        """The tensors whose gradient is wrong. If none is, and some cannot be judged, that is raised."""
        if not self.seeds:
            raise Unavailable("no output requires grad")
        first = next(iter(self.claimed))
        again = self._evaluate(first, self.point[first])
        if any(
            distance(again[name], self.centre[name]).max(initial=0) > self._repeat_error(name) for name in self.seeds
        ):
            raise Unavailable("the function gives other values each time it runs")
        directions = 2 if len(self.claimed) <= 8 else 1
        wrong, doubt = [], None
        for name in self.claimed:
            try:
                if not all(self._agrees_along(name, self._direction(name)) for _ in range(directions)):
                    wrong.append(name)
            except NotSmooth as error:
                doubt = doubt or error
        if doubt is not None and not wrong:
            raise doubt
        return wrong

    def _repeat_error(self, name: str) -> float:
        return float(Tolerance(rtol=1e-12).allowed(self.centre[name]).max(initial=0))

    def element(self, name: str, index: tuple[int, ...]) -> complex:
        """One element of a gradient."""
        unit = np.zeros_like(self.point[name])
        unit[index] = 1
        real = self._slope(name, unit, _STEPS[0]).central
        return complex(real, self._slope(name, 1j * unit, _STEPS[0]).central) if np.iscomplexobj(unit) else real

    def worst(self, name: str) -> Difference:
        """Find a wrong element by halving a direction, then try those that are left one by one."""
        claimed, direction = self.claimed[name], self._direction(name)

        def error_within(positions: Array) -> float:
            part = np.zeros_like(direction)
            part.flat[positions] = direction.flat[positions]
            slope = self._slope(name, part, _STEPS[0]).central
            return float(distance(np.asarray(slope), np.asarray(_inner(claimed, part))))

        positions = np.arange(claimed.size)
        while len(positions) > _ELEMENTS_TO_TRY:
            positions = max(np.array_split(positions, 2), key=error_within)
        indices = [tuple(map(int, np.unravel_index(position, claimed.shape))) for position in positions]
        index = max(indices, key=lambda at: float(distance(claimed[at], np.asarray(self.element(name, at)))))
        return Difference(index)
