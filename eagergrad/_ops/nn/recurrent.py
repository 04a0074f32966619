"""The functions behind the recurrent layers: stacks of scans, in one or both directions, and single steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._core import host
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn import cells, packing
from eagergrad._ops.nn.dropout import dropout
from eagergrad._ops.nn.recurrence import Recurrence
from eagergrad._ops.shaping.functions import cat, stack

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["gru", "gru_cell", "lstm", "lstm_cell", "rnn_relu", "rnn_relu_cell", "rnn_tanh", "rnn_tanh_cell"]

KINDS = {cell.name: Recurrence(cell) for cell in (cells.TANH, cells.RELU, cells.GRU, cells.LSTM)}


def _states(kind: Recurrence, hx: Any) -> tuple[Any, Any]:
    """The hidden state and the memory. Either may be None."""
    if hx is None or not kind.cell.has_memory:
        return hx, None
    if isinstance(hx, TensorBase):
        raise TypeError(f"{kind.cell.name}(): argument 'hx' must be tuple of Tensors, not Tensor")
    if len(hx) != 2:
        raise RuntimeError(f"{kind.cell.name} expects two hidden states")
    return hx[0], hx[1]


def _weights(kind: Recurrence, params: Sequence[Tensor], has_biases: bool, scans: int) -> list[list[Any]]:
    """For each layer and direction: two weights, two biases and the projection, with None for those it lacks."""
    usual = 4 if has_biases else 2
    count = usual + (kind.cell.has_memory and len(params) == scans * (usual + 1))
    if scans < 1 or len(params) != scans * count:
        raise RuntimeError(
            f"got an incorrect number of RNN parameters: {len(params)} for {scans} layers and directions"
        )
    groups = (params[start : start + count] for start in range(0, len(params), count))
    return [[*group[:usual], *[None] * (4 - usual), group[usual] if count > usual else None] for group in groups]


def _layers(
    kind: Recurrence,
    x: Tensor,
    live: Tensor | None,
    hx: Any,
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    p: float,
    train: bool,
    bidirectional: bool,
) -> tuple[Tensor, ...]:
    directions = (False, True) if bidirectional else (False,)
    weights, states = _weights(kind, params, has_biases, num_layers * len(directions)), _states(kind, hx)
    if any(state is not None and state.size(0) != len(weights) for state in states):
        raise RuntimeError(f"Expected more hidden states in stacked_rnn: one for each of {len(weights)} scans")
    ends: list[list[Tensor]] = []
    for layer in range(num_layers):
        x, outs = dropout(x, p, train) if layer else x, []
        for reverse in directions:
            start = (None if state is None else state[len(ends)] for state in states)
            out, *end = kind.sequence(x, *start, *weights[len(ends)], live, reverse=reverse)
            outs.append(out)
            ends.append(end)
        x = cat(outs, 2) if bidirectional else outs[0]
    return x, *(stack([end[part] for end in ends]) for part in range(1 + kind.cell.has_memory))


def _sequence_function(kind: Recurrence) -> Callable[..., tuple[Tensor, ...]]:
    def of_padded(
        input: Tensor, hx: Any, params: Sequence[Tensor], has_biases: bool, num_layers: int, dropout: float,
        train: bool, bidirectional: bool, batch_first: bool,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        check_tensors(kind.cell.name, input=input)
        x = input.transpose(0, 1) if batch_first else input
        out, *last = _layers(kind, x, None, hx, params, has_biases, num_layers, dropout, train, bidirectional)
        return out.transpose(0, 1) if batch_first else out, *last

    def of_packed(
        data: Tensor, batch_sizes: Tensor, hx: Any, params: Sequence[Tensor], has_biases: bool, num_layers: int,
        dropout: float, train: bool, bidirectional: bool,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        check_tensors(kind.cell.name, data=data, batch_sizes=batch_sizes)
        live = packing.live_steps(data, batch_sizes)
        x, mask = packing.padded(data, live), host.upload(live.copy(), data.device)
        out, *last = _layers(kind, x, mask, hx, params, has_biases, num_layers, dropout, train, bidirectional)
        return packing.packed(out, live), *last

    def function(*args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        """The last layer's outputs, and every layer's last state. It has PyTorch's two forms:

        (input, hx, params, has_biases, num_layers, dropout, train, bidirectional, batch_first)
        (data, batch_sizes, hx, params, has_biases, num_layers, dropout, train, bidirectional)
        """
        is_packed = len(args) > 1 and isinstance(args[1], TensorBase) and not args[1].dtype._differentiable
        return (of_packed if is_packed or "batch_sizes" in kwargs else of_padded)(*args, **kwargs)

    function.__name__ = function.__qualname__ = kind.cell.name
    return function


def _step_function(kind: Recurrence) -> Callable[..., Tensor | Any]:
    def function(
        input: Tensor, hx: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None = None, b_hh: Tensor | None = None
    ) -> Any:
        """The state after one step on a batch of inputs."""
        check_tensors(kind.step.name, input=input, w_ih=w_ih, w_hh=w_hh)
        state = kind.step(input, *_states(kind, hx), w_ih, w_hh, b_ih, b_hh)
        return state if kind.cell.has_memory else state[0]

    function.__name__ = function.__qualname__ = kind.step.name
    return function


rnn_tanh, rnn_relu, gru, lstm = map(_sequence_function, KINDS.values())
rnn_tanh_cell, rnn_relu_cell, gru_cell, lstm_cell = map(_step_function, KINDS.values())
