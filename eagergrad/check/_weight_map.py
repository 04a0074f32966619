"""How a Module corresponds to a Flax or Equinox model: weights, inputs and outputs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import eagergrad
from eagergrad._backend.scopes import x64
from eagergrad._tensor import Tensor
from eagergrad.check import _models, _pairing
from eagergrad.check._compare import Array, widened
from eagergrad.check._models import Model, Weights
from eagergrad.check._passes import Unavailable, summary, to_host
from eagergrad.check._port import ARRAYS, arguments_for, arrays_for, needs_x64
from eagergrad.check._rewriters import WithoutDropout
from eagergrad.check._structure import flatten, substitute
from eagergrad.check._subject import Subject, is_module, weights_of
from eagergrad.check._tape import Run

# With a slip in the port no layout gives the right outputs, so an unusual one must come this many times nearer.
_DECISIVE = 10


class _Layout(NamedTuple):
    """How the model is called. Channels last moves dim 1 of each floating array with three dims or more."""

    inputs_channels_last: bool = False
    per_example: bool = False  # under `jax.vmap`
    outputs_channels_last: tuple[int, ...] = ()  # by position

    def __str__(self) -> str:
        inputs = "channels last" if self.inputs_channels_last else "as they are"
        moved = ", ".join(map(str, self.outputs_channels_last))
        outputs = f"channels last ({moved})" if moved else "as they are"
        return f"inputs {inputs}{', one example at a time' * self.per_example}; outputs {outputs}"

    def inputs(self, inputs: Sequence[Any]) -> list[Any]:
        def arranged(array: Any) -> Any:
            return jnp.moveaxis(array, 1, -1) if self.inputs_channels_last and _has_channels(array) else array

        return [substitute(each, ARRAYS, arranged) for each in inputs]


def _has_channels(array: Any) -> bool:
    return array.ndim > 2 and jnp.issubdtype(array.dtype, jnp.inexact)


class WeightMap:
    """Which array of a JAX model is which weight of a Module. `map_weights` makes one, and `print` shows it."""

    def __init__(self, module: Any, model: Model, inputs: Sequence[Any] | None, layout: _Layout) -> None:
        self._module, self._model, self._layout = module, model, layout
        self._holder = model.initial(None if inputs is None else layout.inputs(inputs))
        shapes = {path: tuple(array.shape) for path, array in model.arrays(self._holder).items()}
        self._pairs, self._only_torch, self._only_jax = _pairing.pair_up(module, shapes, model.transposes)
        self._extra_parameters = [str(each) for each in self._only_jax if model.is_trained(self._holder, each.path)]
        self._was_called = inputs is not None
        self._doubts: list[str] = []

    def to_jax(self, state_dict: Mapping[str, Any] | None = None) -> Any:
        """The variables of a linen model, or a copy of an NNX or Equinox model, with the Module's weights.

        `state_dict` gives other weights than those that the Module has now. An unpaired array keeps its value.
        """
        current = weights_of(self._module)
        weights = current | dict(state_dict or {})
        if unknown := [name for name in weights if name not in current]:
            raise KeyError(f"the Module has no weight named {unknown[0]!r}")
        own, arrays = self._model.arrays(self._holder), {}
        for pair in self._pairs:
            name = pair.source.name
            if tuple(weights[name].shape) != tuple(current[name].shape):
                raise ValueError(f"{name} must have shape {list(current[name].shape)}, not {list(weights[name].shape)}")
            arrays[name] = jnp.asarray(to_host(weights[name]), own[pair.target.path].dtype)
        return self._holder_with(arrays)

    def to_torch(self, trained: Any) -> dict[str, Tensor]:
        """A state dict for the Module, from linen's variables or from an NNX or Equinox model.

        An unpaired weight keeps the value that it has in the Module.
        """
        weights = weights_of(self._module)
        converted = {id(weights[name]): array for name, array in self._weights_in(trained).items()}

        def current(name: str, tensor: Tensor) -> Tensor:
            if id(weights.get(name)) not in converted:
                return tensor.clone()
            return eagergrad.tensor(widened(converted[id(weights[name])]), dtype=tensor.dtype, device=tensor.device)

        return {name: current(name, tensor) for name, tensor in self._module.state_dict().items()}

    def _holder_with(self, weights: Mapping[str, Any]) -> Any:
        own, arrays = self._model.arrays(self._holder), Weights()
        for pair in self._pairs:
            path, array = pair.target.path, pair.to_jax(weights[pair.source.name])
            if pair.target.layer is not None:
                stack: Any = arrays.get(path, own[path])
                array = stack.astype(array.dtype).at[pair.target.layer].set(array)
            arrays[path] = array
        return self._model.replace(self._holder, arrays)

    def _weights_in(self, holder: Any, names: Any = None) -> dict[str, Any]:
        arrays, weights = self._model.arrays(holder), dict[str, Any]()
        for pair in self._pairs:
            source, target = pair.source, pair.target
            if names is not None and source.name not in names:
                continue
            if target.path not in arrays:
                raise KeyError(f"the JAX weights have no array at {target}")
            array = pair.to_torch(arrays[target.path] if target.layer is None else arrays[target.path][target.layer])
            if source.rows:
                whole = weights.get(source.name, None)
                whole = to_host(weights_of(self._module)[source.name]) if whole is None else whole
                whole[slice(*source.rows)] = array
                array = whole
            weights[source.name] = array
        return weights

    def _call(self, weights: Mapping[str, Any], inputs: Sequence[Any]) -> tuple[list[Any], Any]:
        """The model's outputs in its own layout, and what holds its weights afterwards."""
        holder, inputs = self._holder_with(weights), self._layout.inputs(inputs)
        if self._layout.per_example:
            arrays = [array for _, array in flatten(inputs, ARRAYS, "")]

            def one(*example: Any) -> Any:
                parts = {id(array): part for array, part in zip(arrays, example, strict=True)}
                return self._model.apply(holder, substitute(inputs, ARRAYS, lambda array: parts[id(array)]))[0]

            returned = jax.vmap(one)(*arrays)
        else:
            returned, holder = self._model.apply(holder, inputs)
        return [array for _, array in flatten(returned, ARRAYS, "")], holder

    def _port(self, weights: Mapping[str, Any], *inputs: Any) -> tuple[Any, ...]:
        """The model as a port function, which also returns the buffers."""
        outputs, holder = self._call(weights, inputs)
        moved = self._layout.outputs_channels_last
        outputs = [jnp.moveaxis(each, -1, 1) if number in moved else each for number, each in enumerate(outputs)]
        return outputs, self._weights_in(holder, dict(self._module.named_buffers()))

    def as_dict(self) -> dict[str, Any]:
        """The map in JSON's types."""
        return {
            "pairs": [{"torch": str(p.source), "jax": str(p.target), "conversion": p.conversion} for p in self._pairs],
            "only_torch": list(map(str, self._only_torch)),
            "only_jax": list(map(str, self._only_jax)),
            "ambiguous": [f"{pair.source}: {doubt}" for pair in self._pairs for doubt in pair.doubts] + self._doubts,
            "layout": str(self._layout) if self._was_called else None,
        }

    def _lines(self) -> Iterator[str]:
        yield "Weights" + f" ({self._layout})" * self._was_called + ":"
        left = max((len(str(pair.source)) for pair in self._pairs), default=0)
        right = max((len(str(pair.target)) for pair in self._pairs), default=0)
        for pair in self._pairs:
            remarks = "; ".join(filter(None, [pair.conversion, *(f"AMBIGUOUS: {doubt}" for doubt in pair.doubts)]))
            yield f"  {pair.source!s:<{left}}  {pair.target!s:<{right}}  {remarks}".rstrip()
        yield from (f"  only in PyTorch: {each} {list(each.shape)}" for each in self._only_torch)
        yield from (f"  only in JAX: {each} {list(each.shape)}" for each in self._only_jax)
        yield from (f"  AMBIGUOUS: {doubt}" for doubt in self._doubts)

    def __repr__(self) -> str:
        return "\n".join(self._lines())


def _error(ours: Array, theirs: Any) -> float:
    """Infinite if the shapes differ."""
    if ours.shape != theirs.shape:
        return np.inf
    return float(np.nan_to_num(np.abs(widened(ours) - widened(theirs)), nan=0, posinf=0).sum())


def _fit_outputs(weight_map: WeightMap, run: Run, arguments: Sequence[Any]) -> float:
    """Choose the layout of each output, and return how far the outputs then are from the function's."""
    outputs, total, moved = weight_map._call(arguments[0], arguments[1:])[0], 0.0, []
    for number, (ours, theirs) in enumerate(zip(run.results[0].values(), outputs, strict=False)):
        errors = [_error(ours, theirs), _error(ours, np.moveaxis(theirs, -1, 1)) if _has_channels(theirs) else np.inf]
        total += min(errors)
        handicap = _DECISIVE if weight_map._layout.inputs_channels_last else 1 / _DECISIVE
        moved += [number] * (errors[1] < handicap * errors[0])
    weight_map._layout = weight_map._layout._replace(outputs_channels_last=tuple(moved))
    return total


def find(subject: Subject, port: Any) -> WeightMap:
    """Try each way to call the model. The best pairs the most weights, and then gives the nearest outputs."""
    kind, module = _models.kind_of(port), subject.fn
    assert kind is not None
    model, run = kind(port, module.training), Run(subject, order=0, recorded=False, rewriters=[WithoutDropout()])  # type: ignore[attr-defined]
    scored, failures = [], []
    with x64(needs_x64(subject)), jax.default_matmul_precision("highest"):
        arguments = arguments_for(subject, arrays_for(subject, wide=False))
        has_channels = any(_has_channels(array) for _, array in flatten(arguments[1:], ARRAYS, ""))
        for layout in _layouts(model, module, has_channels):
            try:
                candidate = WeightMap(module, model, arguments[1:], layout)
                error = _fit_outputs(candidate, run, arguments)
            except Exception as failure:  # a model refuses a wrong layout in any way it likes
                failures.append((layout, failure))
                continue
            scored.append(((len(candidate._only_torch) + len(candidate._only_jax), error), candidate))
            if not scored[-1][0][0] and error <= 1e-3 * sum(_error(y, 0 * y) for y in run.results[0].values()):
                break
    if not scored:
        tried = "; ".join(f"with {str(layout).partition(';')[0]}, {summary(failure)}" for layout, failure in failures)
        raise Unavailable(f"the model does not run on the inputs: {tried}") from failures[0][1]
    fewest, least = min(score for score, _ in scored)
    best, *close = (each for (unpaired, error), each in scored if unpaired == fewest and error <= _DECISIVE * least)
    best._doubts += [f"the model also runs with {other._layout}" for other in close]
    return best


def _layouts(model: Model, module: Any, has_channels: bool) -> list[_Layout]:
    """The usual one first: Flax convolves with channels last."""
    batchings = [False] if model.batches_itself else [True, False]
    is_usual = model.transposes and any(isinstance(each, _pairing.CONVOLUTIONS) for each in module.modules())
    orders = [is_usual, not is_usual] if has_channels else [False]
    return [_Layout(last, per_example) for per_example in batchings for last in orders]


def map_weights(module: Any, model: Any, inputs: Sequence[Any] | None = None) -> WeightMap:
    """Pair the parameters and buffers of a Module with the arrays of its JAX port, to convert them either way.

    Args:
        module: an eagergrad Module.
        model: a Flax (linen or NNX) or Equinox model.
        inputs: a tuple of inputs for `module`. A linen model needs them, to make its variables.

    Returns:
        A map with `to_jax()` and `to_torch(trained)`. Print it to see each pair, and what is ambiguous.

    Example:
        >>> import eagergrad as torch
        >>> from eagergrad import check
        >>> import equinox, jax
        >>> layer = torch.nn.Linear(3, 2)
        >>> weights = check.map_weights(layer, equinox.nn.Linear(3, 2, key=jax.random.key(0)))
        >>> port = weights.to_jax()
        >>> port.weight.shape
        (2, 3)
        >>> layer.load_state_dict(weights.to_torch(port))
        <All keys matched successfully>
    """
    kind = _models.kind_of(model)
    if not is_module(module):
        raise TypeError(f"module must be a Module, but got {type(module).__name__}")
    if kind is None:
        raise TypeError(f"model must be a Flax (linen or NNX) or Equinox model, but got {type(model).__name__}")
    if inputs is None:
        return WeightMap(module, kind(model, module.training), None, _Layout())
    if not isinstance(inputs, tuple | list):
        raise TypeError(f"inputs must be a tuple, such as (x,), but got {type(inputs).__name__}")
    try:
        return find(Subject.of(module, inputs), model)
    except Unavailable as error:
        raise ValueError(str(error)) from error
