"""Checkpointing that keeps the graph: what a function saves is dropped, and made again when backward asks."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from eagergrad._autograd import engine, history, variants
from eagergrad._autograd.modes import enable_grad, state
from eagergrad._autograd.node import Node, node_class
from eagergrad._autograd.saved import SavedTensor, saved_tensors_hooks, snapshot
from eagergrad._core.random import default_positions, return_to
from eagergrad._core.spec import TensorType
from eagergrad._core.tensor import TensorBase, shallow_copy


class CheckpointError(RuntimeError):
    """Running a checkpointed function again did not give what it gave the first time."""

    __module__ = "eagergrad.utils.checkpoint"


class _Overrides(threading.local):
    early_stop: bool | None = None
    debug: bool | None = None
    group: Any = None  # stands for the backward pass, so that several passes share one recomputation


overrides = _Overrides()


class Conditions:
    """What a function's results depend on besides its arguments: the random state, and modes such as autocast."""

    def __init__(self, preserve_rng_state: bool) -> None:
        self._modes = state.interceptors, variants.preferences
        self._random = default_positions() if preserve_rng_state else None

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        modes, random = (state.interceptors, variants.preferences), default_positions()
        try:
            state.interceptors, variants.preferences = self._modes
            if self._random is not None:
                return_to(self._random)
            with enable_grad():
                yield
        finally:
            state.interceptors, variants.preferences = modes
            if self._random is not None:
                return_to(random)


class _Dropped:
    """Takes the place of a saved tensor. It dies with the node's saves, and its recomputed value with it."""


class _Finished(Exception):
    """Ends a recomputation once the last saved tensor is back."""


_Recomputed = weakref.WeakKeyDictionary[_Dropped, TensorBase]
_INPUTS_OWNER = node_class("Checkpoint", Node)((), ())  # named by the error if an input has been overwritten


class Segment:
    """One call of a checkpointed function. Only the graph keeps it alive, through its unpack hook."""

    def __init__(
        self,
        function: Callable[..., Any],
        contexts: tuple[Any, Any],
        *,
        preserve_rng_state: bool,
        compares_types: bool,
        early_stop: bool,
        debug: bool,
    ) -> None:
        self._function, self._contexts, self._compares_types = function, contexts, compares_types
        self._conditions = Conditions(preserve_rng_state)
        self._early_stop = early_stop if overrides.early_stop is None else overrides.early_stop
        self._logs: dict[str, list[str]] | None = {} if debug else None
        self._dropped: list[weakref.ref[_Dropped]] = []
        self._types: list[TensorType] = []
        self._passes: weakref.WeakKeyDictionary[Any, _Recomputed] = weakref.WeakKeyDictionary()
        self._returned = False

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # Saved under the hooks that are already on, so an enclosing checkpoint drops these in turn.
        self._args = [_keep(value) for value in args]
        self._kwargs = {name: _keep(value) for name, value in kwargs.items()}
        with saved_tensors_hooks(self._drop, self._fetch), self._contexts[0], self._logging("forward"):
            result = self._function(*args, **kwargs)
        self._returned = True
        return result

    def _drop(self, tensor: TensorBase) -> _Dropped:
        dropped = _Dropped()
        self._dropped.append(weakref.ref(dropped))
        self._types.append(tensor._spec.type)
        return dropped

    def _fetch(self, dropped: _Dropped) -> TensorBase:
        current = overrides.group or state.task
        if current is None:
            return self._recompute()[dropped]
        values = self._passes.get(current)
        if values is None:
            values = self._passes[current] = self._recompute()
        if dropped not in values:
            raise CheckpointError(
                "torch.utils.checkpoint: Unpack is being triggered for a tensor that was already unpacked once. "
                "Read ctx.saved_tensors once in each backward; passes in one GraphExecGroup must not overlap."
            )
        return values[dropped] if engine.observers else values.pop(dropped)  # an observer reads it again

    def _recompute(self) -> _Recomputed:
        values: _Recomputed = weakref.WeakKeyDictionary()
        types: list[TensorType] = []

        def collect(tensor: TensorBase) -> TensorBase:
            is_weight = tensor._autograd_meta is not None and tensor._autograd_meta.flagged
            # The function may go on to overwrite an activation. A weight's snapshot would cost its update a copy.
            kept = shallow_copy(tensor) if is_weight else snapshot(tensor, tensor._counter)
            dropped = self._dropped[len(types)]() if len(types) < len(self._dropped) else None
            if dropped is not None:
                values[dropped] = kept
            types.append(tensor._spec.type)
            if self._early_stop and len(types) >= len(self._dropped):
                raise _Finished
            return kept

        args = [_take(value) for value in self._args]
        kwargs = {name: _take(value) for name, value in self._kwargs.items()}
        with (
            self._conditions.restored(),
            saved_tensors_hooks(collect, lambda kept: kept),
            self._contexts[1],
            self._logging("recomputation"),
            contextlib.suppress(_Finished),
        ):
            self._function(*args, **kwargs)
        self._compare(types)
        return values

    def _compare(self, types: list[TensorType]) -> None:
        # A backward pass inside the function asks before the first run has saved everything.
        if len(types) < len(self._types) or (self._returned and not self._early_stop and len(types) > len(self._types)):
            raise self._error(
                "A different number of tensors was saved during the original forward and recomputation.\n"
                f"Number of tensors saved during forward: {len(self._types)}\n"
                f"Number of tensors saved during recomputation: {len(types)}"
            )
        changes = [
            f"tensor at position {position}:\nsaved metadata: {_describe(old)}\nrecomputed metadata: {_describe(new)}"
            for position, (old, new) in enumerate(zip(self._types, types, strict=False))
            if old is not new
        ]
        if changes and self._compares_types:
            raise self._error(
                "Recomputed values for the following tensors have different metadata than during the forward pass.\n"
                + "\n".join(changes)
            )

    def _error(self, problem: str) -> CheckpointError:
        if self._logs is None:
            detail = "Pass debug=True to checkpoint to list the ops of both runs."
        else:
            detail = "\n".join(f"Operations executed during {run}: {', '.join(ops)}" for run, ops in self._logs.items())
        return CheckpointError(f"torch.utils.checkpoint: {problem}\n{detail}")

    @contextlib.contextmanager
    def _logging(self, run: str) -> Iterator[None]:
        if self._logs is None:
            yield
            return
        names = self._logs[run] = []

        def log(op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
            names.append(op.name)
            return op(*operands, **options)

        outer = state.interceptors
        try:
            state.interceptors = (*outer, log)
            yield
        finally:
            state.interceptors = outer


def _keep(value: Any) -> Any:
    if isinstance(value, TensorBase) and value._counter is not None:
        return SavedTensor(value, history.gradient_edge(value), keep=True)
    return value


def _take(value: Any) -> Any:
    return value.unpack(_INPUTS_OWNER) if isinstance(value, SavedTensor) else value


def _describe(type: TensorType) -> dict[str, Any]:
    return {"shape": type.shape, "dtype": type.dtype, "device": type.device}
