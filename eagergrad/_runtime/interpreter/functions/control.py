"""Loops and branches, which run in Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from eagergrad._runtime.interpreter import meter
from eagergrad._runtime.interpreter.arrays import HostArray, computed, host
from eagergrad._runtime.interpreter.functions.table import FUNCTIONS, define
from eagergrad._runtime.interpreter.functions.types import strong


def _repeating(body: Callable[..., Any]) -> Callable[..., Any]:
    """A loop's body, whose steps count towards the size of the compiled program only once."""
    has_run = False

    def advance(*arguments: Any) -> Any:
        nonlocal has_run
        running = meter.running
        before = running.steps - running.repeated_steps
        result = body(*arguments)
        if has_run:
            running.repeated_steps = running.steps - before
        has_run = True
        return result

    return advance


def _as_state(state: Any) -> Any:
    """JAX would trace the body again to settle the dtype of a weak state."""
    return jax.tree.map(lambda leaf: HostArray(strong(leaf)), state)


@define("lax.while_loop")
def _while_loop(holds: Callable[[Any], HostArray], advance: Callable[[Any], Any], state: Any) -> Any:
    holds, advance, state = _repeating(holds), _repeating(advance), _as_state(state)
    while holds(state).values:
        state = advance(state)
    return state


@define("lax.scan")
def _scan(advance: Callable[[Any, Any], Any], state: Any, xs: Any, *, reverse: bool = False) -> Any:
    advance, state, (columns, layout) = _repeating(advance), _as_state(state), jax.tree.flatten(xs)
    rows, outputs = list(zip(*map(host, columns), strict=True)), []
    for row in reversed(rows) if reverse else rows:
        state, output = advance(state, jax.tree.unflatten(layout, row))
        outputs.append(output)
    outputs = outputs[::-1] if reverse else outputs
    return state, jax.tree.map(lambda *leaves: computed(np.array(list(map(strong, leaves)))), *outputs)


FUNCTIONS["lax.switch"] = lambda index, branches, *operands: branches[
    min(max(int(index.values), 0), len(branches) - 1)
](*operands)
FUNCTIONS["lax.cond"] = lambda holds, if_so, if_not, *operands: (if_so if holds.values else if_not)(*operands)
FUNCTIONS["lax.platform_dependent"] = lambda *operands, cpu, default: cpu(*operands)
