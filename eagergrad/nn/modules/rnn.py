"""Recurrent layers, and their single steps."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any, overload

import eagergrad
from eagergrad import Tensor
from eagergrad._ops.autocast import casting
from eagergrad.nn import init
from eagergrad.nn.modules._weights import add_parameter
from eagergrad.nn.modules.module import Module
from eagergrad.nn.utils.rnn import PackedSequence

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}


def _reset_uniformly(module: Module, hidden_size: int) -> None:
    bound = hidden_size**-0.5 if hidden_size else 0.0
    for parameter in module.parameters():
        init.uniform_(parameter, -bound, bound)


def _settings(module: Any, **defaults: Any) -> str:
    values = {name: getattr(module, name, default) for name, default in defaults.items()}
    changed = [f"{name}={value}" for name, value in values.items() if value != defaults[name]]
    return ", ".join([str(module.input_size), str(module.hidden_size), *changed])


def _each(function: Callable[[Tensor], Any], hx: Any) -> Any:
    """Apply a function to a state, which is None, a tensor, or the LSTM's pair."""
    return None if hx is None else function(hx) if isinstance(hx, Tensor) else tuple(map(function, hx))


def _refuse_projection(is_asked_for: bool) -> None:
    if is_asked_for:
        raise ValueError("proj_size argument is only supported for LSTM, not RNN or GRU")


def _check_sizes(input_size: int, hidden_size: int, num_layers: int, proj_size: int) -> None:
    for name, size in (("input_size", input_size), ("hidden_size", hidden_size)):
        if not isinstance(size, int):
            raise TypeError(f"{name} should be of type int, got: {type(size).__name__}")
    for name, size in (("input_size", input_size), ("hidden_size", hidden_size), ("num_layers", num_layers)):
        if size <= 0:
            raise ValueError(f"{name} must be greater than zero")
    if proj_size < 0:
        raise ValueError("proj_size should be a positive integer or zero to disable projections")
    if proj_size >= hidden_size:
        raise ValueError("proj_size has to be smaller than hidden_size")


class RNNBase(Module):
    """What RNN, GRU and LSTM share. Each layer and direction runs its whole sequence as one kernel."""

    mode: str
    input_size: int
    hidden_size: int
    num_layers: int
    bias: bool
    batch_first: bool
    dropout: float
    bidirectional: bool
    proj_size: int
    _flat_weights_names: list[str]

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if mode not in _GATES:
            raise ValueError(f"Unrecognized RNN mode: {mode}")
        if isinstance(dropout, bool) or not isinstance(dropout, numbers.Real) or not 0 <= dropout <= 1:
            raise ValueError(f"dropout should be a number in range [0, 1], but got {dropout!r}")
        for name, flag in (("bias", bias), ("batch_first", batch_first)):
            if not isinstance(flag, bool):
                raise TypeError(f"{name} should be of type bool, got: {type(flag).__name__}")
        _refuse_projection(bool(proj_size) and mode != "LSTM")
        _check_sizes(input_size, hidden_size, num_layers, proj_size)
        if dropout and num_layers == 1:
            message = f"non-zero dropout expects num_layers greater than 1, but got dropout={dropout} and num_layers=1"
            warnings.warn(f"Dropout comes between layers, so {message}", stacklevel=3)
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size

        rows, width = _GATES[mode] * hidden_size, proj_size or hidden_size
        suffixes = ("", "_reverse") if bidirectional else ("",)
        self._all_weights: list[list[str]] = []
        for layer in range(num_layers):
            inputs = width * len(suffixes) if layer else input_size
            shapes: dict[str, tuple[int, ...]] = {"weight_ih": (rows, inputs), "weight_hh": (rows, width)}
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)} if bias else {}
            shapes |= {"weight_hr": (proj_size, hidden_size)} if proj_size else {}
            for suffix in suffixes:
                self._all_weights.append([f"{name}_l{layer}{suffix}" for name in shapes])
                for name, shape in zip(self._all_weights[-1], shapes.values(), strict=True):
                    add_parameter(self, name, shape, device, dtype)
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.reset_parameters()

    def __getstate__(self) -> dict[str, Any]:
        """PyTorch expects a list of the weights in a pickled layer. Here they are looked up at each call."""
        return self.__dict__ | {"_flat_weights": [self._parameters.get(name) for name in self._flat_weights_names]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_flat_weights"})

    @property
    def _flat_weights(self) -> list[Any]:
        return [getattr(self, name, None) for name in self._flat_weights_names]

    @_flat_weights.setter
    def _flat_weights(self, weights: Sequence[Tensor]) -> None:
        """Libraries refresh PyTorch's cache of the weights this way. There is none here, so it can only agree."""
        parametrized = self._modules.get("parametrizations", ())
        for name, weight in zip(self._flat_weights_names, weights, strict=True):
            if name not in parametrized and weight is not getattr(self, name, None):
                raise NotImplementedError(
                    f"eagergrad reads a recurrent layer's weights by name: assign `{name}` itself"
                )

    def _init_flat_weights(self) -> None:
        """There is no cache to fill."""

    _update_flat_weights = _init_flat_weights

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def reset_parameters(self) -> None:
        _reset_uniformly(self, self.hidden_size)

    def flatten_parameters(self) -> None:
        """A performance hint without effect here: XLA needs no common buffer for the weights."""

    def check_input(self, input: Tensor, batch_sizes: Tensor | None) -> None:
        dtype = getattr(self, self._flat_weights_names[0]).dtype
        if input.dtype is not dtype and not casting.regions():
            raise ValueError(
                f"RNN input dtype ({input.dtype}) does not match weight dtype ({dtype}). "
                f"Convert input: input.to({dtype}), or convert model: model.to({input.dtype})"
            )
        ndim = 3 if batch_sizes is None else 2
        if input.ndim != ndim:
            raise RuntimeError(f"input must have {ndim} dimensions, got {input.ndim}")
        if input.size(-1) != self.input_size:
            raise RuntimeError(
                f"input.size(-1) must be equal to input_size. Expected {self.input_size}, got {input.size(-1)}"
            )

    def get_expected_hidden_size(self, input: Tensor, batch_sizes: Tensor | None) -> tuple[int, int, int]:
        batch = input.size(0 if self.batch_first else 1) if batch_sizes is None else batch_sizes.tolist()[0]
        return len(self._all_weights), batch, self.proj_size or self.hidden_size

    def check_hidden_size(
        self, hx: Tensor, expected_hidden_size: Sequence[int], msg: str = "Expected hidden size {}, got {}"
    ) -> None:
        if hx.shape != tuple(expected_hidden_size):
            raise RuntimeError(msg.format(expected_hidden_size, list(hx.shape)))

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        self.check_input(input, batch_sizes)
        if hidden is not None:
            self.check_hidden_size(hidden, self.get_expected_hidden_size(input, batch_sizes))

    def permute_hidden(self, hx: Any, permutation: Tensor | None) -> Any:
        return hx if permutation is None else _each(lambda part: part.index_select(1, permutation), hx)

    @overload
    def forward(self, input: Tensor, hx: Any = None) -> tuple[Tensor, Any]: ...
    @overload
    def forward(self, input: PackedSequence, hx: Any = None) -> tuple[PackedSequence, Any]: ...
    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        """The last layer's output at every step, and every layer's last state. `hx` is zeros by default."""
        if isinstance(input, PackedSequence):
            self.check_forward_args(input.data, hx, input.batch_sizes)
            out, last = self._run(input.data, input.batch_sizes, self.permute_hidden(hx, input.sorted_indices))
            return input._replace(data=out), self.permute_hidden(last, input.unsorted_indices)
        if input.ndim not in (2, 3):
            raise ValueError(f"{self._get_name()}: Expected input to be 2D or 3D, got {input.ndim}D tensor instead")
        parts = () if hx is None else hx if self.mode == "LSTM" else (hx,)
        if any(part.ndim != input.ndim for part in parts):
            raise RuntimeError(
                f"For {'batched' if input.ndim == 3 else 'unbatched'} {input.ndim}-D input, "
                f"hx{' and cx' * (self.mode == 'LSTM')} should also be {input.ndim}-D "
                f"but got {', '.join(f'{part.ndim}-D' for part in parts)}"
            )
        is_batched, batch_dim = input.ndim == 3, 0 if self.batch_first else 1
        if not is_batched:
            input, hx = input.unsqueeze(batch_dim), _each(lambda part: part.unsqueeze(1), hx)
        self.check_forward_args(input, hx, None)
        out, last = self._run(input, hx, batch_first=self.batch_first)
        return (out, last) if is_batched else (out.squeeze(batch_dim), _each(lambda part: part.squeeze(1), last))

    def _run(self, *inputs: Any, **layout: bool) -> tuple[Tensor, Any]:
        weights = [getattr(self, name) for name in self._flat_weights_names]
        settings = self.bias, self.num_layers, self.dropout, self.training, self.bidirectional
        out, *last = getattr(eagergrad, self.mode.lower())(*inputs, weights, *settings, **layout)
        return out, tuple(last) if self.mode == "LSTM" else last[0]

    def extra_repr(self) -> str:
        return _settings(self, proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False)


class RNN(RNNBase):
    """Layers of `h = f(W_ih x + b_ih + W_hh h + b_hh)`, where f is "tanh" or "relu".

    Args:
        input_size: the width of each step of the input.
        hidden_size: the width of the state.
        num_layers: each layer reads the outputs of the one before.
        nonlinearity: f.
        bias: whether the layers have biases.
        batch_first: the input and the output are `(N, L, ...)`. The state keeps its shape.
        dropout: the chance of dropping each output of every layer but the last, in training.
        bidirectional: each layer also runs backwards, and joins the two outputs. `D` is then 2, and otherwise 1.
        device, dtype: those of the parameters.

    Shape:
        input: `(L, N, input_size)` or a `PackedSequence`. Without a batch, every shape lacks `N`.
        hx: `(D * num_layers, N, hidden_size)`. Zeros by default.
        result: the outputs `(L, N, D * hidden_size)`, packed if the input is, and the last state, shaped as `hx`.

    Example:
        >>> out, h = nn.RNN(3, 5, num_layers=2)(torch.ones(7, 4, 3))
        >>> out.shape, h.shape
        (torch.Size([7, 4, 5]), torch.Size([2, 4, 5]))
    """

    def __init__(
        self, input_size: int, hidden_size: int, num_layers: int = 1, nonlinearity: str = "tanh", *args: Any,
        **kwargs: Any,
    ) -> None:  # fmt: skip
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"Unknown nonlinearity '{nonlinearity}'. Select from 'tanh' or 'relu'.")
        _refuse_projection("proj_size" in kwargs)
        super().__init__(f"RNN_{nonlinearity.upper()}", input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """Layers of gated recurrent units. The weights' rows are the reset gate, the update gate and the candidate.

    Args:
        input_size: the width of each step of the input.
        hidden_size: the width of the state.
        num_layers: each layer reads the outputs of the one before.
        bias: whether the layers have biases.
        batch_first: the input and the output are `(N, L, ...)`. The state keeps its shape.
        dropout: the chance of dropping each output of every layer but the last, in training.
        bidirectional: each layer also runs backwards, and joins the two outputs. `D` is then 2, and otherwise 1.
        device, dtype: those of the parameters.

    Shape:
        input: `(L, N, input_size)` or a `PackedSequence`. Without a batch, every shape lacks `N`.
        hx: `(D * num_layers, N, hidden_size)`. Zeros by default.
        result: the outputs `(L, N, D * hidden_size)`, packed if the input is, and the last state, shaped as `hx`.

    Example:
        >>> out, h = nn.GRU(3, 5, batch_first=True, bidirectional=True)(torch.ones(4, 7, 3))
        >>> out.shape, h.shape
        (torch.Size([4, 7, 10]), torch.Size([2, 4, 5]))
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        _refuse_projection("proj_size" in kwargs)
        super().__init__("GRU", *args, **kwargs)


class LSTM(RNNBase):
    """Layers of long short-term memory, whose state is a pair `(h, c)`.

    The weights' rows are the input gate, the forget gate, the candidate and the output gate.

    Args:
        input_size: the width of each step of the input.
        hidden_size: the width of the state.
        num_layers: each layer reads the outputs of the one before.
        bias: whether the layers have biases.
        batch_first: the input and the output are `(N, L, ...)`. The state keeps its shape.
        dropout: the chance of dropping each output of every layer but the last, in training.
        bidirectional: each layer also runs backwards, and joins the two outputs. `D` is then 2, and otherwise 1.
        proj_size: if positive, a further matrix narrows h to this width, `H`. Otherwise `H` is `hidden_size`.
        device, dtype: those of the parameters.

    Shape:
        input: `(L, N, input_size)` or a `PackedSequence`. Without a batch, every shape lacks `N`.
        hx: `(h, c)`, of shapes `(D * num_layers, N, H)` and `(D * num_layers, N, hidden_size)`. Zeros by default.
        result: the outputs `(L, N, D * H)`, packed if the input is, and the last state, shaped as `hx`.

    Example:
        >>> out, (h, c) = nn.LSTM(3, 5, proj_size=2)(torch.ones(7, 4, 3))
        >>> out.shape, h.shape, c.shape
        (torch.Size([7, 4, 2]), torch.Size([1, 4, 2]), torch.Size([1, 4, 5]))
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)

    def get_expected_cell_size(self, input: Tensor, batch_sizes: Tensor | None) -> tuple[int, int, int]:
        return *self.get_expected_hidden_size(input, batch_sizes)[:2], self.hidden_size

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        self.check_input(input, batch_sizes)
        if hidden is None:
            return
        for part, expected in enumerate((self.get_expected_hidden_size, self.get_expected_cell_size)):
            message = f"Expected hidden[{part}] size {{}}, got {{}}"
            self.check_hidden_size(hidden[part], expected(input, batch_sizes), message)


class RNNCellBase(Module):
    """What the single steps share."""

    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None
    bias_hh: Tensor | None

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool, num_chunks: int, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        rows = num_chunks * hidden_size
        add_parameter(self, "weight_ih", (rows, input_size), device, dtype)
        add_parameter(self, "weight_hh", (rows, hidden_size), device, dtype)
        for name in ("bias_ih", "bias_hh"):
            add_parameter(self, name, (rows,) if bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _reset_uniformly(self, self.hidden_size)

    def _check_rank(self, tensor: Tensor, name: str) -> None:
        if tensor.ndim not in (1, 2):
            raise ValueError(f"{self._get_name()}: Expected {name} to be 1D or 2D, got {tensor.ndim}D instead")

    def _step(self, function: Callable[..., Any], input: Tensor, hx: Any) -> Any:
        self._check_rank(input, "input")
        if isinstance(hx, Tensor):
            self._check_rank(hx, "hidden")
        elif hx is not None:
            for number, part in enumerate(hx):
                self._check_rank(part, f"hx[{number}]")
        weights = self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh
        if input.ndim == 2:
            return function(input, hx, *weights)
        stepped = function(input.unsqueeze(0), _each(lambda part: part.unsqueeze(0), hx), *weights)
        return _each(lambda part: part.squeeze(0), stepped)

    def extra_repr(self) -> str:
        return _settings(self, bias=True, nonlinearity="tanh")


class RNNCell(RNNCellBase):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        if self.nonlinearity not in ("tanh", "relu"):
            raise RuntimeError(f"Unknown nonlinearity: {self.nonlinearity}")
        return self._step(getattr(eagergrad, f"rnn_{self.nonlinearity}_cell"), input, hx)


class GRUCell(RNNCellBase):
    """One step of `GRU`."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(eagergrad.gru_cell, input, hx)


class LSTMCell(RNNCellBase):
    """One step of `LSTM`."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, Tensor]:
        return self._step(eagergrad.lstm_cell, input, hx)
