"""Run a function of tensors on every example of a batch: once under `jax.vmap` where that can be, else in a loop."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp

import eagergrad
from eagergrad import Tensor
from eagergrad._autograd import history, primitives, tape_ops
from eagergrad._autograd.function import Function
from eagergrad._autograd.leaves import DETACH
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording, state
from eagergrad._backend import value_checks
from eagergrad._backend.scopes import x64
from eagergrad._bridge.pullback import Pullback, tape_gradients
from eagergrad._core import host, random
from eagergrad._core.host import ValueNeededError
from eagergrad._core.tensor import TensorBase, shallow_copy, wrap
from eagergrad._core.trace import TraceScope, local
from eagergrad._runtime.values import TRACED


class _ExampleScope(TraceScope):
    """One example's run. `keys` holds the draws of the first, which the others repeat or vary."""

    def __init__(self, mapped: Mapped, index: Any) -> None:
        super().__init__()
        self._mapped, self._index, self._draws = mapped, index, 0

    def before_write(self, tensor: TensorBase) -> None:
        if self.is_outside(tensor._storage):
            raise RuntimeError(
                "vmap: inplace arithmetic on a tensor that is not mapped over is not possible. For batch norm, "
                "use eval() or func.replace_all_batch_norm_modules_."
            )

    def may_vary(self, tensor: TensorBase) -> bool:
        """Whether the tensor can differ between examples, of this `vmap` or of one around it."""
        if self.is_outside(tensor._storage):
            return isinstance(self.outer, _ExampleScope) and self.outer.may_vary(tensor)
        return isinstance(self._index, int) or bool(tensor._storage.value.flags & TRACED)

    def surely_varies(self, tensor: TensorBase) -> bool:
        """Whether it was computed from an example. A loop cannot tell, and under another trace all is traced."""
        return self.outer is None and not isinstance(self._index, int) and self.may_vary(tensor)

    def draw(self, generator: random.Generator) -> Any:
        keys, randomness = self._mapped.keys, self._mapped.randomness
        if randomness == "error":
            raise RuntimeError(
                "vmap: called random operation while in randomness error mode. Pass randomness='same' or 'different'."
            )
        if self._draws == len(keys):
            keys.append(generator._advance() if self.outer is None else self.outer.draw(generator))
        key, self._draws = keys[self._draws], self._draws + 1
        if randomness == "same":
            return key
        with x64(True):
            return random.traced_key(jnp.asarray(key).astype(jnp.uint64) + jnp.asarray(self._index, jnp.uint64), 1)


class _StandIns:
    """An interceptor that gives ops a leaf in place of each tensor whose history began outside the function."""

    def __init__(self, scope: TraceScope) -> None:
        self._scope = scope
        self.sources: list[Any] = []
        self.leaves: list[Any] = []
        self._known: dict[int, Any] = {}

    def add(self, source: Any, leaf: Any) -> None:
        self.sources.append(source)
        self.leaves.append(leaf.requires_grad_())
        self._known[id(leaf)] = leaf

    def find(self, value: Any) -> Any:
        if not requires_grad(value) or not self._scope.is_outside(value._storage):
            return value
        if any(value._autograd_meta.base is leaf for leaf in self.leaves):
            return value
        if id(value) not in self._known:
            self.add(value, self._known.setdefault(id(value), shallow_copy(value)))
        return self._known[id(value)]

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return op(*(map(self.find, operands) if is_recording() and op is not DETACH else operands), **options)


@contextlib.contextmanager
def _modes(stand_ins: _StandIns | None = None) -> Iterator[None]:
    outer = state.interceptors, state.saved_tensor_hooks, state.saved_tensor_hooks_refusal
    try:
        if stand_ins is not None:
            state.interceptors = (*(each for each in outer[0] if not isinstance(each, _StandIns)), stand_ins)
            state.saved_tensor_hooks = ()
        # A recomputation would run after the batch is gone.
        state.saved_tensor_hooks_refusal = "vmap does not support saved tensor hooks, which checkpoints use."
        yield
    finally:
        state.interceptors, state.saved_tensor_hooks, state.saved_tensor_hooks_refusal = outer


class Mapped:
    """Takes and gives tensors whose first dim is the batch. `keys` collects the random draws of the first example."""

    def __init__(self, function: Callable[..., list[Tensor]], randomness: str, keys: list[Any]) -> None:
        self.function, self.randomness, self.keys = function, randomness, keys

    def __call__(self, batches: Sequence[Any], start: int) -> tuple[list[Any], dict[int, Any]]:
        """The outputs, and by their positions the new values of the batches whose examples were written to."""
        # Forward mode and the checker must see real tensors. Autocast, which has a `cache_key`, need not.
        must_loop = any(
            not isinstance(each, _StandIns) and not hasattr(each, "cache_key") for each in state.interceptors
        )
        results = None
        if not must_loop or not len(batches[0]):
            with contextlib.suppress(ValueNeededError):
                results = self._vectorised(batches, start)
        outputs, written = results or self.looped(batches, start)
        count = len(outputs) - len(written)
        return outputs[:count], dict(zip(written, outputs[count:], strict=True))

    def _run(self, examples: Sequence[Any]) -> tuple[list[Any], list[int]]:
        """The outputs, followed by the examples that were written to; and the positions of those."""
        with eagergrad.inference_mode(False) if local.inference else contextlib.nullcontext():
            copies = [primitives.clone(example) for example in examples]
        outputs = self.function(*copies)
        written = [position for position, copy in enumerate(copies) if copy._version]
        return [*map(tape_ops.dense, outputs), *(copies[position] for position in written)], written

    def looped(self, batches: Sequence[Any], start: int) -> tuple[list[Any], list[int]]:
        rows = []
        for index in range(len(batches[0])):
            with _ExampleScope(self, start + index) as scope, _modes():
                rows.append(self._run([batch[index] for batch in batches]))
            for flag in scope.flags if local.scope is not None else ():
                local.scope.flagged(*flag)  # type: ignore[union-attr]
        if any(written != rows[0][1] or len(outputs) != len(rows[0][0]) for outputs, written in rows):
            raise RuntimeError("vmap: the function must return, and write to, the same tensors for every example")
        return [eagergrad.stack(column) for column in zip(*(outputs for outputs, _ in rows), strict=True)], rows[0][1]

    def _vectorised(self, batches: Sequence[Any], start: int) -> tuple[list[Any], list[int]]:
        trace = _Trace(self, batches, start)
        with x64(True):
            indices = jnp.arange(start, start + len(batches[0]))
            arrays, trace.batched, flag = jax.vmap(trace.example)(indices, [host.export(each) for each in batches])
            if flag is not None and len(flag):
                _report(flag[jnp.argmax(flag[:, 0] != 0)], trace.failures)
        outputs = [wrap(array, device) for array, device in zip(arrays, trace.devices, strict=True)]
        return list(Vmap.apply((trace, outputs), *trace.sources)) if any(trace.tracked) else outputs, trace.written


def _report(flag: jax.Array, failures: Sequence[value_checks.Failure]) -> None:
    if not isinstance(flag, jax.core.Tracer):
        value_checks.raise_if_set(flag, failures)
    elif local.scope is not None:
        local.scope.flagged(flag, failures)


class _Trace:
    """One run under `jax.vmap`, and what the tape outside needs to know of it."""

    batched: list[jax.Array]  # the residuals that vary with the example

    def __init__(self, mapped: Mapped, batches: Sequence[Any], start: int) -> None:
        self.mapped, self.batches, self.start = mapped, batches, start
        self.interceptors = tuple(each for each in state.interceptors if not isinstance(each, _StandIns))

    def example(self, index: jax.Array, arrays: Sequence[jax.Array]) -> Any:
        with _ExampleScope(self.mapped, index) as scope:
            stand_ins = _StandIns(scope)
            examples = [wrap(array, batch.device) for array, batch in zip(arrays, self.batches, strict=True)]
            for batch, example in zip(self.batches, examples, strict=True):
                if batch.requires_grad and is_recording():
                    stand_ins.add(batch, example)
            self.mapped_sources = len(stand_ins.sources)
            with _modes(stand_ins):
                outputs, self.written = self.mapped._run(examples)
                outputs = [stand_ins.find(output) if is_recording() else output.detach() for output in outputs]
            self.sources, self.devices = stand_ins.sources, [output.device for output in outputs]
            self.tracked = [output.requires_grad and bool(self.sources) for output in outputs]
            self.failures = [failure for _, failures in scope.flags for failure in failures]
            flag = value_checks.first_set(scope.flags) if scope.flags else None
            residuals: list[Any] = []
            if any(self.tracked):
                with _modes(_StandIns(scope)):
                    self.pullback, residuals = Pullback.trace(outputs, stand_ins.leaves)
            self.shared = [None if isinstance(each, jax.core.Tracer) else each for each in residuals]
            varying = [each for each in residuals if isinstance(each, jax.core.Tracer)]
            return [host.export(output) for output in outputs], varying, flag

    def gradients(self, grads: Sequence[Any]) -> list[Any]:
        def example(varying: Sequence[jax.Array], seeds: Sequence[Any]) -> list[Any]:
            supply = iter(varying)
            return self.pullback([next(supply) if each is None else each for each in self.shared], seeds)

        seeds = [None if grad is None else host.export(tape_ops.dense(grad)) for grad in grads]
        with x64(True):
            found = jax.vmap(example, axis_size=len(self.batches[0]))(self.batched, seeds)
            # What every example has read gets the sum of their gradients.
            found = [each if each is None or n < self.mapped_sources else each.sum(0) for n, each in enumerate(found)]
        pairs = zip(found, self.sources, strict=True)
        return [None if array is None else wrap(array, source.device) for array, source in pairs]

    def recorded_gradients(self, grads: Sequence[Any], values: Sequence[Any]) -> list[Any]:
        """For `create_graph`: the function runs again, in a loop, with its ops on the tape."""
        outer, state.interceptors = state.interceptors, (*self.interceptors, *state.interceptors)
        own = [primitives.clone(source) for source in self.sources]  # so that no gradient reaches one through another
        swap = {_identity(source): copy for source, copy in zip(self.sources, own, strict=True)}
        used: set[Any] = set()

        def swapping(op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
            used.update(map(_identity, operands))
            return op(*(swap.get(_identity(each), each) for each in operands), **options)

        try:
            state.interceptors += (swapping,)
            outputs = self.mapped.looped(self.batches, self.start)[0]
        finally:
            state.interceptors = outer
        if not used.issuperset(swap) or not all(map(_is_close, outputs, values)):
            raise RuntimeError("vmap: a second derivative runs the function again, but it no longer does the same.")
        return tape_gradients(outputs, own, grads, create_graph=True)


def _identity(value: Any) -> Any:
    """A saved tensor is a new object each time that it is unpacked, but keeps its place in the graph."""
    return (history.gradient_edge(value), value._storage) if requires_grad(value) else id(value)


def _is_close(first: Any, second: Any) -> bool:
    if first.shape != second.shape or not first.dtype._differentiable or not first.numel():
        return first.shape == second.shape
    with eagergrad.no_grad(), contextlib.suppress(ValueNeededError):
        allowed = eagergrad.finfo(first.dtype).eps ** 0.5 * second.abs().nan_to_num(0, 0).max()
        return not bool(((first - second).abs() > allowed).any())
    return True


class Vmap(Function):
    @staticmethod
    def forward(ctx: Any, finished: tuple[_Trace, list[Any]], *sources: Any) -> Any:
        ctx.trace, outputs = finished
        ctx.values = [wrap(host.export(output), output.device) for output in outputs]
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(
            *(each for each, tracked in zip(outputs, ctx.trace.tracked, strict=True) if not tracked)
        )
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        if state.grad_enabled or state.dual_level is not None:
            with eagergrad.enable_grad():
                return None, *ctx.trace.recorded_gradients(grads, ctx.values)
        return None, *ctx.trace.gradients(grads)
