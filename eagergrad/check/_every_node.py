"""Check the nodes of the user's own backward passes as they run."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import warnings
from collections.abc import Iterator
from typing import Any

from eagergrad._autograd.modes import no_grad, state
from eagergrad._autograd.node import Node
from eagergrad._core.host import ValueNeededError
from eagergrad._runtime import queue
from eagergrad.check._compare import Tolerance
from eagergrad.check._nodes import NodeCheck, Verdict
from eagergrad.check._recorder import Recorder
from eagergrad.check._report import counted
from eagergrad.check._tape import Visit, intercepted, observing


@dataclasses.dataclass
class Tally:
    """The nodes that have run so far."""

    agreed: int = 0
    derived: int = 0  # their backward is `jax.vjp` itself
    explained: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    unchecked: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)

    def add(self, verdict: Verdict) -> None:
        self.agreed += verdict.kind == "agrees"
        self.derived += verdict.kind == "derived"
        if verdict.kind in ("explained", "unchecked"):
            getattr(self, verdict.kind)[verdict.reason] += 1


@contextlib.contextmanager
def every_node(*, rtol: float | None = None, atol: float | None = None) -> Iterator[Tally]:
    """In this block, a backward pass raises RuntimeError at the first node that differs from `jax.vjp`.

    Put the forward pass in the block too: an older node can be checked only if it has saved its operands.

    Args:
        rtol: the relative tolerance. By default it follows each node's dtype.
        atol: the absolute tolerance. By default it is `rtol` times a gradient's largest element.

    Yields:
        A tally of the nodes so far: `agreed`, `derived`, and by reason `explained` and `unchecked`.

    Example:
        >>> import eagergrad as torch
        >>> from eagergrad import check
        >>> x = torch.ones(3, requires_grad=True)
        >>> with check.every_node() as tally:
        ...     x.sin().sum().backward()
        >>> tally.agreed
        2
    """
    recorder, tolerance, tally = Recorder(), Tolerance(rtol, atol), Tally()

    def check(node: Node, grads: list[Any], results: list[Any]) -> None:
        if state.task is None or checking:
            return
        visit, task = Visit.of(node, grads, results, recorder), state.task
        checking.append(node)
        state.task = None  # what runs now is no part of the user's pass
        try:
            with intercepted(), no_grad():
                verdict = NodeCheck(visit, recorder, tolerance).verdict()
        except ValueNeededError:
            verdict = Verdict("unchecked", "it ran under a JAX trace, without values")
        finally:
            state.task = task
            checking.pop()
        if verdict.fault is not None:
            raise RuntimeError("every_node() found a wrong gradient in " + "\n".join(verdict.fault.lines()))
        tally.add(verdict)

    checking: list[Node] = []
    outer = state.interceptors
    state.interceptors = (recorder, *outer)
    try:
        with queue.always_compiling(), observing(check):
            yield tally
    finally:
        state.interceptors = outer
    if tally.unchecked:
        nodes, reason = counted(tally.unchecked.total(), "node"), next(iter(tally.unchecked))
        warnings.warn(f"every_node() could not check {nodes}. For the first, {reason}.", stacklevel=3)
