"""Flax and Equinox models behind one interface. Neither library is imported unless the user has done so."""

from __future__ import annotations

import abc
import dataclasses
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

Path = tuple[str | int, ...]
Weights = dict[Path, Any]


class Model(abc.ABC):
    """`arrays` lists a model's floating arrays, in the order in which its layers were defined."""

    batches_itself = True  # an Equinox model takes one example, under `vmap`
    transposes = True  # Flax keeps a kernel's input features first

    def __init__(self, model: Any, training: bool) -> None:
        self.model, self.training = model, training

    @abc.abstractmethod
    def initial(self, inputs: Sequence[Any] | None) -> Any:
        """What holds the weights: the model itself, or linen's variables for these inputs."""

    @abc.abstractmethod
    def arrays(self, holder: Any) -> Weights: ...

    @abc.abstractmethod
    def replace(self, holder: Any, weights: Weights) -> Any:
        """A copy of the holder with these arrays in place of its own."""

    @abc.abstractmethod
    def apply(self, holder: Any, inputs: Sequence[Any]) -> tuple[Any, Any]:
        """The outputs with dropout off, and the holder as the call leaves it."""

    @abc.abstractmethod
    def is_trained(self, holder: Any, path: Path) -> bool:
        """Whether the array is declared a parameter."""

    def _mode(self, given: int) -> dict[str, bool]:
        """The usual arguments that tell a model whether it is training, if the inputs have not filled them."""
        modes = dict.fromkeys(("train", "training", "is_training"), self.training)
        modes |= dict.fromkeys(("deterministic", "use_running_average", "inference"), not self.training)
        return {
            name: modes[name]
            for name in list(inspect.signature(self.model.__call__).parameters)[given:]
            if name in modes
        }


def _is_floating(leaf: Any) -> bool:
    return hasattr(leaf, "shape") and jax.dtypes.issubdtype(leaf.dtype, jnp.inexact)


def _path(keys: Sequence[Any]) -> Path:
    return tuple(next(getattr(key, name) for name in ("key", "name", "idx") if hasattr(key, name)) for key in keys)


def _replace_leaves(tree: Any, weights: Weights) -> Any:
    return jax.tree.map_with_path(lambda keys, leaf: weights.get(_path(keys), leaf), tree)


def _in_order(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """As `jax.tree.leaves_with_path`, which would sort the keys."""
    if isinstance(tree, Mapping):
        for key, branch in tree.items():
            yield from _in_order(branch, (*path, key))
    else:
        yield from (((*path, *_path(keys)), leaf) for keys, leaf in jax.tree.leaves_with_path(tree))


class Linen(Model):
    def initial(self, inputs: Sequence[Any] | None) -> Any:
        if inputs is None:
            raise ValueError("a linen model has no parameters until it meets inputs, so `inputs` must be given")
        with self._without_dropout():
            return self.model.init(jax.random.key(0), *inputs, **self._mode(len(inputs)))

    def arrays(self, holder: Any) -> Weights:
        return {path: leaf for path, leaf in _in_order(holder) if _is_floating(leaf)}

    def replace(self, holder: Any, weights: Weights) -> Any:
        return _replace_leaves(holder, weights)

    def apply(self, holder: Any, inputs: Sequence[Any]) -> tuple[Any, Any]:
        mutable = [collection for collection in holder if collection != "params"]
        with self._without_dropout():
            outputs, updated = self.model.apply(holder, *inputs, **self._mode(len(inputs)), mutable=mutable)
        return outputs, {**holder, **updated}

    def is_trained(self, holder: Any, path: Path) -> bool:
        return path[0] == "params"

    @staticmethod
    def _without_dropout() -> Any:
        linen = sys.modules["flax.linen"]

        def intercept(method: Any, arguments: Any, keywords: dict[str, Any], context: Any) -> Any:
            module, is_call = context.module, context.method_name == "__call__"
            if is_call and isinstance(module, linen.Dropout):
                return arguments[0] if arguments else keywords["inputs"]
            if is_call and isinstance(module, linen.MultiHeadDotProductAttention):
                object.__setattr__(module, "dropout_rate", 0.0)  # of the copy that this call has bound
            return method(*arguments, **keywords)

        return linen.intercept_methods(intercept)


class Nnx(Model):
    def initial(self, inputs: Sequence[Any] | None) -> Any:
        return self.model

    def _variables(self, holder: Any) -> dict[Path, Any]:
        nnx = sys.modules["flax.nnx"]
        nodes = dict(nnx.iter_graph(holder))  # in sorted order

        def order_of_definition(path: Path) -> list[int]:
            keys = [(list(getattr(nodes.get(path[:depth]), "__dict__", ())), key) for depth, key in enumerate(path)]
            return [key if isinstance(key, int) else names.index(key) if key in names else 0 for names, key in keys]

        variables = [path for path, node in nodes.items() if isinstance(node, nnx.Variable)]
        return {path: nodes[path] for path in sorted(variables, key=order_of_definition)}

    def arrays(self, holder: Any) -> Weights:
        values = {path: variable.get_value() for path, variable in self._variables(holder).items()}
        return {path: value for path, value in values.items() if _is_floating(value)}

    def replace(self, holder: Any, weights: Weights) -> Any:
        copy = sys.modules["flax.nnx"].clone(holder)
        for path, variable in self._variables(copy).items():
            if path in weights:
                variable.set_value(weights[path])
        return copy

    def apply(self, holder: Any, inputs: Sequence[Any]) -> tuple[Any, Any]:
        nnx = sys.modules["flax.nnx"]
        for _, node in nnx.iter_graph(holder):
            if isinstance(node, nnx.Dropout):
                node.rate = 0.0
            elif isinstance(node, nnx.MultiHeadAttention):
                node.dropout_rate = 0.0
        return holder(*inputs, **self._mode(len(inputs))), holder

    def is_trained(self, holder: Any, path: Path) -> bool:
        return isinstance(self._variables(holder)[path], sys.modules["flax.nnx"].Param)


class Equinox(Model):
    batches_itself = transposes = False

    def initial(self, inputs: Sequence[Any] | None) -> Any:
        return self.model

    def arrays(self, holder: Any) -> Weights:
        return {_path(keys): leaf for keys, leaf in jax.tree.leaves_with_path(holder) if _is_floating(leaf)}

    def replace(self, holder: Any, weights: Weights) -> Any:
        return _replace_leaves(holder, weights)

    def apply(self, holder: Any, inputs: Sequence[Any]) -> tuple[Any, Any]:
        dropout = sys.modules["equinox"].nn.Dropout

        def turned_off(node: Any) -> Any:
            return dataclasses.replace(node, p=0.0, inference=True) if isinstance(node, dropout) else node

        model = jax.tree.map(turned_off, holder, is_leaf=lambda node: isinstance(node, dropout))
        needs_key = "key" in list(inspect.signature(model.__call__).parameters)[len(inputs) :]
        return model(*inputs, **self._mode(len(inputs)), **({"key": jax.random.key(0)} if needs_key else {})), holder

    def is_trained(self, holder: Any, path: Path) -> bool:
        return False  # Equinox does not tell a parameter from a constant table


_BY_LIBRARY: dict[str, type[Model]] = {"flax.linen": Linen, "flax.nnx": Nnx, "equinox": Equinox}


def kind_of(port: Any) -> type[Model] | None:
    """None for a function. `eqx.filter_jit` and `eqx.Partial` wrap one in a Module, which has no weights."""
    loaded = ((sys.modules[name].Module, kind) for name, kind in _BY_LIBRARY.items() if name in sys.modules)
    kind = next((kind for base, kind in loaded if isinstance(port, base)), None)
    return None if kind is Equinox and not Equinox(port, training=False).arrays(port) else kind
