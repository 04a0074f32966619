"""One step of each kind of recurrent cell, and its derivative, on arrays.

A step takes what the input and the hidden state contribute to the gates, and the old state. It returns the new
state and what its derivative will read. Only the LSTM has a memory; the others pass theirs, which is empty, along.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax

from eagergrad._backend.namespaces import jnp, lax

Array = jax.Array


class Cell(NamedTuple):
    """`step(from_input, from_hidden, hidden, memory)` gives `(hidden, memory, kept)`.

    `step_back(hidden_grad, memory_grad, kept)` gives the gradients of the step's arguments. None for `from_hidden`
    means that of `from_input`, and None for `hidden` means zero.
    """

    name: str
    gates: int
    step: Callable[[Array, Array, Array, Array], tuple[Array, Array, Array]]
    step_back: Callable[[Array, Array, Array], tuple[Array, Array | None, Array | None, Array]]
    has_memory: bool = False


def _elman(name: str, squash: Callable[[Array], Array], pull: Callable[[Array, Array], Array]) -> Cell:
    def step(from_input: Array, from_hidden: Array, hidden: Array, memory: Array) -> tuple[Array, Array, Array]:
        out = squash(from_input + from_hidden)
        return out, memory, out

    return Cell(name, 1, step, lambda grad, memory_grad, out: (pull(grad, out), None, None, memory_grad))


def _gru(from_input: Array, from_hidden: Array, hidden: Array, memory: Array) -> tuple[Array, Array, Array]:
    (*input_gates, offered), (*hidden_gates, recalled) = jnp.split(from_input, 3, -1), jnp.split(from_hidden, 3, -1)
    reset, update = (lax.logistic(a + b) for a, b in zip(input_gates, hidden_gates, strict=True))
    candidate = jnp.tanh(offered + reset * recalled)
    gap = hidden - candidate
    return candidate + update * gap, memory, jnp.concatenate([reset, update, candidate, recalled, gap], -1)


def _gru_back(grad: Array, memory_grad: Array, kept: Array) -> tuple[Array, Array, Array, Array]:
    reset, update, candidate, recalled, gap = jnp.split(kept, 5, -1)
    offered_grad = grad * (1 - update) * (1 - candidate * candidate)
    gates = [offered_grad * recalled * reset * (1 - reset), grad * gap * update * (1 - update)]
    from_input, from_hidden = (jnp.concatenate([*gates, last], -1) for last in (offered_grad, offered_grad * reset))
    return from_input, from_hidden, grad * update, memory_grad


def _lstm(from_input: Array, from_hidden: Array, hidden: Array, memory: Array) -> tuple[Array, Array, Array]:
    admit, retain, candidate, emit = jnp.split(from_input + from_hidden, 4, -1)
    admit, retain, candidate, emit = lax.logistic(admit), lax.logistic(retain), jnp.tanh(candidate), lax.logistic(emit)
    updated = retain * memory + admit * candidate
    squashed = jnp.tanh(updated)
    return emit * squashed, updated, jnp.concatenate([admit, retain, candidate, memory, emit, squashed], -1)


def _lstm_back(grad: Array, memory_grad: Array, kept: Array) -> tuple[Array, None, None, Array]:
    admit, retain, candidate, memory, emit, squashed = jnp.split(kept, 6, -1)
    updated_grad = memory_grad + grad * emit * (1 - squashed * squashed)
    gates = [
        updated_grad * candidate * admit * (1 - admit),
        updated_grad * memory * retain * (1 - retain),
        updated_grad * admit * (1 - candidate * candidate),
        grad * squashed * emit * (1 - emit),
    ]
    return jnp.concatenate(gates, -1), None, None, updated_grad * retain


def lstm_emitted(kept: Array) -> Array:
    """The hidden state before its projection."""
    *_, emit, squashed = jnp.split(kept, 6, -1)
    return emit * squashed


TANH = _elman("rnn_tanh", jnp.tanh, lambda grad, out: grad * (1 - out * out))
RELU = _elman("rnn_relu", lambda x: jnp.where(x <= 0, 0, x), lambda grad, out: jnp.where(out <= 0, 0, grad))
GRU = Cell("gru", 3, _gru, _gru_back)
LSTM = Cell("lstm", 4, _lstm, _lstm_back, has_memory=True)
