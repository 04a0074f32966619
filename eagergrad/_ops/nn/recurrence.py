"""The ops of a recurrent cell: one step, and a whole sequence as one scan in each of forward and backward.

Only what depends on the previous step is inside the scans. The input's share of the gates, and every weight's
gradient, is one matrix product over all steps.
"""

from __future__ import annotations

import math
from typing import Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.nn.arguments import REAL
from eagergrad._ops.nn.cells import Cell, lstm_emitted

_VARIED = ("x", "hidden", "memory", "w_ih", "w_hh", "b_ih", "b_hh")


def _check(cell: Cell, x: Any, hidden: Any, memory: Any, w_ih: Any, w_hh: Any, b_ih: Any, b_hh: Any, w_hr: Any) -> None:
    if w_ih.ndim != 2 or w_hh.ndim != 2 or len(w_ih) % cell.gates:
        raise RuntimeError(
            f"{cell.name}: expected weights that are matrices with rows for {cell.gates} gates, "
            f"but got {list(w_ih.shape)} and {list(w_hh.shape)}"
        )
    if x.ndim != 3:
        raise RuntimeError(f"{cell.name}: expected a batch of vectors at each step, but got {list(x.shape[1:])}")
    if not len(x):
        raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
    if x.shape[2] != w_ih.shape[1]:
        raise RuntimeError(f"input has inconsistent input_size: got {x.shape[2]} expected {w_ih.shape[1]}")
    rows, size = len(w_ih), len(w_ih) // cell.gates
    width = size if w_hr is None else w_hh.shape[1]
    for number, (state, wanted) in enumerate(((hidden, width), (memory, size))):
        if state is None:
            continue
        if state.ndim != 2:
            raise RuntimeError(f"Expected hidden{number} to be a matrix, but got size {list(state.shape)}")
        if len(state) != x.shape[1]:
            raise RuntimeError(f"Input batch size {x.shape[1]} doesn't match hidden{number} batch size {len(state)}")
        if state.shape[1] != wanted:
            raise RuntimeError(f"hidden{number} has inconsistent hidden_size: got {state.shape[1]}, expected {wanted}")
    shapes = {"weight_hh": (rows, width), "bias_ih": (rows,), "bias_hh": (rows,), "weight_hr": (width, size)}
    for (name, shape), parameter in zip(shapes.items(), (w_hh, b_ih, b_hh, w_hr), strict=True):
        if parameter is not None and parameter.shape != shape:
            raise RuntimeError(f"{cell.name}: expected {name} of size {list(shape)}, but got {list(parameter.shape)}")


def _rows(x: jax.Array) -> jax.Array:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _affine(x: jax.Array, matrix: jax.Array, bias: jax.Array | None) -> jax.Array:
    out = (_rows(x) @ matrix).reshape(*x.shape[:-1], matrix.shape[1])
    return out if bias is None else out + bias


def _state(cell: Cell, x: Any, w_hh: Any, hidden: Any, memory: Any) -> tuple[jax.Array, jax.Array]:
    """The hidden state and the memory, or their gradients, with zeros for what is missing."""
    batch, size = x.shape[1], len(w_hh) // cell.gates * cell.has_memory
    return (
        jnp.zeros((batch, w_hh.shape[1]), x.dtype) if hidden is None else hidden,
        jnp.zeros((batch, size), x.dtype) if memory is None else memory,
    )


def _where_live(live: jax.Array | None, value: jax.Array, otherwise: Any) -> jax.Array:
    return value if live is None else jnp.where(live[:, None], value, otherwise)


def _declare(cell: Cell) -> tuple[Op, Op]:
    def sequence(
        x: Any, hidden: Any, memory: Any, w_ih: Any, w_hh: Any, b_ih: Any, b_hh: Any, w_hr: Any, live: Any,
        *, reverse: bool,
    ) -> tuple[jax.Array, ...]:  # fmt: skip
        """`live` marks each sample's steps, if the lengths differ. Outside them its state stays as it is."""
        _check(cell, x, hidden, memory, w_ih, w_hh, b_ih, b_hh, w_hr)
        # Transposed once, here. Left to each step's product, that is a third of the scan's time on a CPU.
        recurrent, projection = w_hh.T, None if w_hr is None else w_hr.T

        def advance(state: tuple[Any, Any], now: tuple[Any, Any]) -> tuple[Any, Any]:
            (hidden, memory), (from_input, live) = state, now
            out, updated, kept = cell.step(from_input, _affine(hidden, recurrent, b_hh), hidden, memory)
            out = out if projection is None else out @ projection
            return (_where_live(live, out, hidden), _where_live(live, updated, memory)), (out, hidden, kept)

        start = _state(cell, x, w_hh, hidden, memory)
        last, (out, previous, kept) = lax.scan(advance, start, (_affine(x, w_ih.T, b_ih), live), reverse=reverse)
        return out, *last, previous, kept

    def sequence_grads(
        grad: Any, grad_last_hidden: Any, grad_last_memory: Any, x: Any, w_ih: Any, w_hh: Any, w_hr: Any, live: Any,
        previous: Any, kept: Any, reverse: bool,
    ) -> tuple[Any, ...]:  # fmt: skip
        def retreat(state: tuple[Any, Any], now: tuple[Any, Any, Any]) -> tuple[Any, Any]:
            (hidden, memory), (grad, kept, live) = state, now
            out = _where_live(live, hidden, 0) + (0 if grad is None else grad)
            emitted = out if w_hr is None else out @ w_hr
            from_input, from_hidden, direct, earlier = cell.step_back(emitted, _where_live(live, memory, 0), kept)
            before = (from_input if from_hidden is None else from_hidden) @ w_hh + (0 if direct is None else direct)
            if live is not None:
                before, earlier = before + _where_live(~live, hidden, 0), earlier + _where_live(~live, memory, 0)
            return (before, earlier), (from_input, from_hidden, None if w_hr is None else out)

        end = _state(cell, x, w_hh, grad_last_hidden, grad_last_memory)
        start, (from_input, from_hidden, out) = lax.scan(retreat, end, (grad, kept, live), reverse=not reverse)
        from_input, from_hidden = _rows(from_input), _rows(from_input if from_hidden is None else from_hidden)
        return (
            (from_input @ w_ih).reshape(x.shape),
            *start,
            from_input.T @ _rows(x),
            from_hidden.T @ _rows(previous),
            from_input.sum(0),
            from_hidden.sum(0),
            None if w_hr is None else _rows(out).T @ _rows(lstm_emitted(kept)),
        )

    def step(x: Any, hidden: Any, memory: Any, w_ih: Any, w_hh: Any, b_ih: Any, b_hh: Any) -> tuple[jax.Array, ...]:
        return sequence(x[None], hidden, memory, w_ih, w_hh, b_ih, b_hh, None, None, reverse=False)[1:]

    def step_grads(grad: Any, grad_last_memory: Any, x: Any, w_ih: Any, w_hh: Any, previous: Any, kept: Any) -> Any:
        grads = sequence_grads(None, grad, grad_last_memory, x[None], w_ih, w_hh, None, None, previous, kept, False)
        return grads[0][0], *grads[1:-1]

    # The previous states are a residual, though `out` holds them too, so that `out` may be overwritten.
    shared: dict[str, Any] = {"residuals": ("previous", "kept"), "optional_grads": True, "promote": REAL}
    return (
        Op(
            cell.name,
            sequence,
            grads={(*_VARIED, "w_hr"): sequence_grads},
            outputs=("out", "last_hidden", "last_memory"),
            exact=("live",),
            **shared,
        ),
        Op(f"{cell.name}_cell", step, grads={_VARIED: step_grads}, outputs=("out", "last_memory"), **shared),
    )


class Recurrence:
    """A kind of cell with its two ops. States that are None start as zeros."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.sequence, self.step = _declare(cell)
