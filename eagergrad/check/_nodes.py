"""Judge one node: is its backward the derivative of its forward?"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np

from eagergrad._autograd.function import BackwardCFunction, Function
from eagergrad._autograd.node import Node
from eagergrad._autograd.op_node import OpNode
from eagergrad.check import _isolation, _replay
from eagergrad.check._compare import Arrays, Tolerance, all_finite, coarsest, magnitude, widened
from eagergrad.check._comparison import Comparison, Disagreements
from eagergrad.check._finite_differences import NotSmooth
from eagergrad.check._passes import Probe, Results, Unavailable, noise_like, summary, to_host
from eagergrad.check._recorder import Origin, Recorder, op_of, unwrapped
from eagergrad.check._report import DIFFERENCES, JAX, TAPE, Fault, Mismatch
from eagergrad.check._rewriters import Unfolding
from eagergrad.check._sites import at, definition
from eagergrad.check._tape import Run, Visit

_NUDGE = 1e-2
_SURROGATE_ADVICE = "If this is deliberate, as in a straight-through estimator, set `surrogate = True` in the class."


class Verdict(NamedTuple):
    """A derived node has no formula of its own to judge. `reason` is for "explained" and "unchecked"."""

    kind: Literal["agrees", "derived", "explained", "fault", "unchecked"]
    reason: str = ""
    fault: Fault | None = None


_AGREES = Verdict("agrees")


def is_surrogate(node: Node) -> bool:
    node = unwrapped(node)
    return isinstance(node, BackwardCFunction) and getattr(node._forward_cls, "surrogate", False) is True


def label(node: Node, recorder: Recorder) -> str:
    return unwrapped(node).name() + at(recorder.origins.get(node, Origin()).site)


class NodeCheck:
    def __init__(self, visit: Visit, recorder: Recorder, tolerance: Tolerance) -> None:
        self.visit, self.recorder, self.tolerance = visit, recorder, tolerance
        self.node = unwrapped(visit.node)

    def verdict(self, order: int = 1) -> Verdict:
        op = op_of(self.node)
        if op is not None and op.is_derived:
            return Verdict("derived")
        if is_surrogate(self.node):
            return self._explained("its gradient is declared a surrogate")
        try:
            return self._first_order() if order == 1 else self._alone(order)
        except Unavailable as error:
            return Verdict("unchecked", str(error))

    def _explained(self, reason: str) -> Verdict:
        return Verdict("explained", f"{label(self.visit.node, self.recorder)}: {reason}")

    def _first_order(self) -> Verdict:
        """The gradients that really passed through the node. Only if they look wrong does it run again."""
        visit, cotangents = self.visit, self._cotangents()
        if not cotangents:
            return _AGREES
        call = (
            _isolation.call_of(self.node, self.recorder) if isinstance(self.node, OpNode | BackwardCFunction) else None
        )
        names = _isolation.input_names(self.node, call)
        positions = {names[position]: position for position in visit.needed}
        try:
            theirs = _replay.node_gradients(visit.node, positions, cotangents, self.recorder)
        except Unavailable:
            if not isinstance(self.node, BackwardCFunction):
                raise
            return self._alone(1)
        results = {name: visit.results[position] for name, position in positions.items()}
        ours = {name: np.zeros_like(theirs[name]) if each is None else to_host(each) for name, each in results.items()}
        dtype = coarsest(each.dtype for each in (*visit.grads, *visit.results) if each is not None)
        scale = magnitude([*cotangents.values(), *theirs.values()])
        tolerance = self.tolerance.at(dtype, scale, dtype)
        found = (tolerance if call is None else self.tolerance.before_float64_retry(dtype, scale)).differences(
            ours, theirs
        )
        if not found:
            return _AGREES
        if call is not None:
            comparison = self._rerun(1)
            again = comparison.run.results[1]
            # A backward may read state that has changed since, and then only what it did the first time counts.
            if visit.node is not self.node or not tolerance.differences(ours, {name: again[name] for name in ours}):
                return self._judge(comparison)
        name, difference = next(iter(found.items()))
        values = {
            TAPE: widened(ours[name])[difference.index].item(),
            JAX: widened(theirs[name])[difference.index].item(),
        }
        return self._fault(Mismatch(name, 1, difference.index, values, [[TAPE], [JAX]]))

    def _cotangents(self) -> Arrays:
        pairs = enumerate(self.visit.grads)
        return {_isolation.output_name(number): to_host(grad) for number, grad in pairs if grad is not None}

    def _alone(self, order: int) -> Verdict:
        if order == 2 and self.node not in self.recorder.calls:
            return _AGREES  # a view, whose backward is linear
        comparison = self._rerun(order)
        call = self.recorder.calls[self.node]
        if isinstance(self.node, BackwardCFunction):
            _replay.check_repeats(call, comparison.run)
        return self._judge(comparison)

    def _rerun(self, order: int, moved: Arrays | None = None) -> Comparison:
        call = _isolation.call_of(self.node, self.recorder)
        subject = _isolation.subject_of(self.node, call, self.visit.needed)
        cotangents, rng = self._cotangents(), np.random.default_rng(0)
        if self.visit.node is not self.node and cotangents:
            window = self.visit.node._placement.to_view(self.visit.grads[0])  # type: ignore[attr-defined]
            cotangents = {_isolation.output_name(0): to_host(window)}
        weights = {name: noise_like(to_host(leaf), rng) for name, leaf in subject.leaves.items()}
        try:
            return Comparison(Run(subject, Probe(cotangents, weights, moved or {}), order), self.tolerance)
        except Exception as error:
            raise Unavailable(f"{self.node.name()} does not run on its own ({summary(error)})") from error

    def _judge(self, comparison: Comparison) -> Verdict:
        by_jax = _against_jax(comparison)
        if by_jax == {}:
            return _AGREES
        kink = _replay.kink_of(self.node, self.recorder) if by_jax else None
        if kink is not None and self._is_right_nearby(comparison.run):
            return self._explained(kink)
        try:
            by_finite_differences = comparison.against_finite_differences()
        except Unavailable as error:
            if by_jax is None:
                raise
            by_finite_differences = None
            if isinstance(error, NotSmooth) and self._is_right_nearby(comparison.run):
                return self._explained("it sits on a kink, where its backward takes another side than JAX")
        if by_finite_differences == {} and by_jax is None:
            return _AGREES
        if by_finite_differences == {} and by_jax and _is_gross(comparison, by_jax):
            return self._explained("finite differences confirm its backward; jax.vjp of its forward is the odd one out")
        (order, name), difference = next(iter((by_jax or by_finite_differences or {}).items()))
        advice = None
        if isinstance(self.node, BackwardCFunction) and _is_flat(comparison, order, name):
            advice = _SURROGATE_ADVICE
        return self._fault(comparison.mismatch(order, name, difference, JAX if by_jax else DIFFERENCES), advice)

    def _is_right_nearby(self, run: Run) -> bool:
        """A kink excuses a node only at the kink, so try it a little way off."""
        rng, moved = np.random.default_rng(1), {}
        for name, leaf in run.subject.leaves.items():
            values = widened(to_host(leaf))
            moved[name] = np.nan_to_num(values) + _NUDGE * (magnitude([values]) or 1) * np.abs(noise_like(values, rng))
        try:
            nearby = self._rerun(run.order, moved)
        except Unavailable:  # its domain is too narrow to leave
            return True
        if not _against_jax(nearby):
            return True
        if not any(_replay.kink_of(node, nearby.run.recorder) for node in list(nearby.run.recorder.calls)):
            return False
        # Some kinks cannot be left. A Function must then follow the conventions of the ops in its forward.
        return not isinstance(self.node, BackwardCFunction) or not nearby.against("its ops", _unfolded)

    def _fault(self, mismatch: Mismatch, advice: str | None = None) -> Verdict:
        site, module = self.recorder.origins.get(self.visit.node, Origin())
        return Verdict(
            "fault", fault=Fault(self.node.name(), site, module, definition(formula_of(self.node)), mismatch, advice)
        )


def formula_of(node: Node) -> Any:
    """The backward that a user has written for the node, if any."""
    if not isinstance(node, BackwardCFunction):
        return None
    function = node._forward_cls
    return function.backward if function.vjp is Function.vjp else function.vjp


def _unfolded(run: Run) -> Results:
    return Run(run.subject, run.probe, run.order, wide=run.wide, recorded=False, rewriters=[Unfolding()]).results


def _against_jax(comparison: Comparison) -> Disagreements | None:
    try:
        return comparison.against(JAX, _replay.reference)
    except Unavailable:
        return None


def _is_gross(comparison: Comparison, found: Disagreements) -> bool:
    """Whether the difference is large enough for finite differences to have seen it."""
    coarse, ours, theirs = Tolerance(rtol=1e-3), comparison.results[TAPE], comparison.results[JAX]
    if not all_finite(ours[order][name] for order, name in found):
        return False  # finite differences saw the backward only in float64, where it may not overflow
    return any(coarse.difference(ours[order][name], theirs[order][name]) for order, name in found)


def _is_flat(comparison: Comparison, order: int, name: str) -> bool:
    return order == 1 and JAX in comparison.results and not comparison.results[JAX][1][name].any()
