"""Put tracers in the place of a call's inputs, for as long as its step is traced."""

from __future__ import annotations

import contextlib
import copy
import sys
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from eagergrad._autograd import engine
from eagergrad._autograd.meta import AutogradMeta
from eagergrad._autograd.modes import state
from eagergrad._compile.errors import StateChanged, Uncompilable
from eagergrad._compile.inputs import Inputs, first_positions
from eagergrad._core import random
from eagergrad._core.tensor import TensorBase
from eagergrad._core.trace import TraceScope, local
from eagergrad._runtime import values

# While a step is traced, a generator counts its draws from here. A lower count means that the step reseeded it.
TRACED_DRAWS = 2**62


class StepScope(TraceScope):
    """The trace scope of a step. It remembers each value that it replaces, so leaving it restores the real state."""

    allows_host_draws = True  # from a generator that the step has seeded, whose numbers are constants

    def __init__(self, inputs: Inputs, unwatched: list[weakref.ref[TensorBase]]) -> None:
        super().__init__()
        self.inputs = inputs
        self.initial_metas: list[Any] = []  # the meta that each input had when the step began
        self.non_leaf_stand_ins: list[AutogradMeta] = []  # leaves in the place of inputs that have a history
        self.drawn: set[int] = set()  # the positions of the generators that the step draws from
        # Tensors from before the step that got a gradient, but that the watches did not find.
        self.unwatched = unwatched
        self.ran_backward = False
        self.assignments: dict[tuple[int, str], tuple[object, str, Any]] = {}
        self._streams: dict[random.Generator, tuple[int, jax.Array]] = {}

    def swap_in(self, arrays: dict[int, jax.Array], streams: Sequence[jax.Array]) -> None:
        inputs = self.inputs
        for position, array in arrays.items():
            self.remember(inputs.storages[position], "value")
            inputs.storages[position].value = values.of_any(array)
        for position in first_positions(list(map(id, inputs.tensors))).values():
            tensor = inputs.tensors[position]
            for attribute in ("_storage", "_spec", "_offset", "_autograd_meta"):
                self.remember(tensor, attribute)
            if tensor._counter is not None:
                self.remember(tensor._counter, "value")
            tensor._autograd_meta = self._stand_in(tensor._autograd_meta)
        self.initial_metas = [copy.copy(tensor._autograd_meta) for tensor in inputs.tensors]
        for generator, position in first_positions(inputs.generators).items():
            self.remember(generator, "_draws")
            generator._draws = TRACED_DRAWS
            if generator._twister is not None:
                self.remember(generator, "_twister")
                generator._twister = random.TRACED_TWISTER
            self._streams[generator] = position, streams[position]

    def _stand_in(self, meta: Any) -> Any:
        """A leaf like the input, so that the traced tape never touches the real one."""
        if meta is None:
            return None
        accumulator = meta.accumulator and meta.accumulator()
        if accumulator is not None and accumulator._hooks is not None:
            raise Uncompilable("a leaf's AccumulateGrad node has hooks")
        if meta.flagged or not meta.requires_grad:
            stand_in = copy.copy(meta)
            stand_in.accumulator = None
            return stand_in
        stand_in = AutogradMeta()
        stand_in.flagged, stand_in.grad = True, meta.grad
        self.non_leaf_stand_ins.append(stand_in)
        return stand_in

    def draw(self, generator: random.Generator) -> Any:
        key = super().draw(generator)
        if generator._draws < TRACED_DRAWS:
            return key
        # A generator that was given another's traced state has no stream of its own among the inputs.
        if generator not in self._streams:
            raise Uncompilable("it copies the state of a random generator into another")
        position, stream = self._streams[generator]
        self.drawn.add(position)
        return random.traced_key(stream, generator._draws - TRACED_DRAWS)

    def note_assignment(self, holder: object, attribute: str, value: Any) -> None:
        """For a pinned object, which the program can name: undo this change of Python state, and redo it each call."""
        self.remember(holder, attribute)
        self.assignments[id(holder), attribute] = holder, attribute, value

    def check_stayed_within_inputs(self) -> None:
        known = set(self.inputs.storages)
        if not known.issuperset(self.read_storages.keys() | self.written_storages.keys()):
            raise Uncompilable("it uses a tensor that is not reachable from its arguments, closures or globals")
        if any(attribute == "grad_fn" for _, attribute in self._undo):
            raise Uncompilable("it writes in place to an outside tensor, in a way that the tape must record")

    def before_change(self, tensor: TensorBase, holder: object, *attributes: str) -> None:
        sets_outside_grad = "grad" in attributes and self.is_outside(tensor._storage)
        if sets_outside_grad and not any(tensor is each for each in self.inputs.tensors):
            self.unwatched.append(weakref.ref(tensor))
        super().before_change(tensor, holder, *attributes)

    def check_history_not_crossed(self) -> None:
        if self.ran_backward and any(meta.accumulator is not None for meta in self.non_leaf_stand_ins):
            raise Uncompilable("it runs a backward pass on a tensor whose history began outside it")

    @contextlib.contextmanager
    def tape_isolated(self) -> Iterator[None]:
        """Notice backward passes, and keep the caller's saved-tensor hooks for the compiled node."""

        def notice(*details: Any) -> None:
            self.ran_backward = True

        hooks, state.saved_tensor_hooks = state.saved_tensor_hooks, ()
        engine.observers.append(notice)
        try:
            yield
        finally:
            engine.observers.remove(notice)
            state.saved_tensor_hooks = hooks


def is_compiling() -> bool:
    """Whether `compile` is tracing the calling code."""
    scope = local.scope
    while scope is not None and not isinstance(scope, StepScope):
        scope = scope.outer
    return scope is not None


@contextlib.contextmanager
def python_state_frozen(inputs: Inputs, numbers: Sequence[jax.Array]) -> Iterator[None]:
    """Put `numbers`, which are tracers, in the place of the hyperparameters.

    Afterwards undo what the step did to Python state, and refuse to compile it if it did anything.
    """
    with contextlib.ExitStack() as stack:
        for watch in inputs.watches:
            stack.enter_context(watch.places.restored())
        random_states = [watch.places.random_states() for watch in inputs.watches]
        slots = [slot for watch in inputs.watches for slot in watch.hyperparameters]
        real, remaining = [group[name] for group, name in slots], iter(numbers)
        lifted = [tuple(next(remaining) for _ in value) if type(value) is tuple else next(remaining) for value in real]
        for (group, name), value in zip(slots, lifted, strict=True):
            group[name] = value
        lifted = [group[name] for group, name in slots]  # two watches may have found one optimiser
        output = stack.enter_context(contextlib.redirect_stdout(_HeldOutput()))
        yield
        if output.was_written:
            raise Uncompilable("it prints, which a compiled program would do only once")
        if random_states != [watch.places.random_states() for watch in inputs.watches]:
            raise Uncompilable("it draws from Python's or NumPy's random numbers")
        untouched = all(group.get(name) is value for (group, name), value in zip(slots, lifted, strict=True))
        for (group, name), value in zip(slots, real, strict=True):
            group[name] = value
        if not untouched or not all(watch.is_equivalent() for watch in inputs.watches):
            raise StateChanged("it changes Python state (a counter, a list, a scheduler, ...) on every call")


class _HeldOutput:
    """Standard output that drops this thread's text: the eager run that follows will print it."""

    def __init__(self) -> None:
        self._stream, self._thread, self.was_written = sys.stdout, threading.get_ident(), False

    def write(self, text: str) -> int:
        if threading.get_ident() != self._thread:
            return self._stream.write(text)
        self.was_written = True
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
