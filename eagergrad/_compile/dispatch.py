"""For each call of a compiled function: find its program, record a new one, or run it eagerly."""

from __future__ import annotations

import collections
import operator
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from eagergrad._autograd import anomaly, engine, primitives
from eagergrad._autograd.modes import is_strict, state
from eagergrad._backend import devices, settings
from eagergrad._backend.callers import caller_level
from eagergrad._compile.errors import StateChanged, Uncompilable, explain
from eagergrad._compile.inputs import Inputs
from eagergrad._compile.libraries import Coverage, UnseenCode
from eagergrad._compile.program import Program
from eagergrad._compile.recording import Recording
from eagergrad._compile.watch import Transparent, Watch
from eagergrad._core.tensor import TensorBase
from eagergrad._core.trace import local
from eagergrad._overrides import protocol
from eagergrad.nn.modules import _global_hooks

_MAX_PROGRAMS = 64
# After this many calls in a row that found no program, a state must occur twice to get one.
_MAX_MISSES = 8
# After this many traces in a row that gave no program, the function stays eager.
_MAX_FAILURES = 4
# A coverage run is an eager call that notes which functions of libraries the step uses. The first may import and look
# things up, which later calls do not, so there can be a second.
_MAX_COVERAGE_RUNS = 2
# Each trace that stops at unseen code finds one more function. After this many, a coverage run finds the rest at once.
_MAX_STOPPED_TRACES = 32
_GLOBAL_HOOKS = tuple(table for table in vars(_global_hooks).values() if isinstance(table, collections.OrderedDict))
# One trace at a time, since it puts tracers into tensors that other threads may share.
_tracing = threading.RLock()


class _Eager(NamedTuple):
    """The decision to run a call eagerly."""

    reason: str | None  # for the warning, or None for no warning


class Dispatcher(Transparent):
    """The programs of one compiled function, by the keys of the calls that they fit."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        self.function, self.fullgraph = function, fullgraph
        self._coverage, self._coverage_runs = Coverage(includes_users_code=False), 0
        self._watches: list[Any] = [None, None]  # of the function, and of the arguments that are not plain tensors
        self._programs: dict[Hashable, Program | _Eager | None] = {}  # None for a key that was seen once
        # The key of a call whose trace failed, while it is traced again with its hyperparameters as constants.
        self._lifted_key: Hashable | None = None
        self._lifts_hyperparameters = self._copies_views = True
        self._misses = self._failures = self._stopped_traces = 0
        self._warned: set[str] = set()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        context = _context()
        if context is None or self._failures >= _MAX_FAILURES:
            return self.function(*args, **kwargs)
        given = [*args, *kwargs.values()]
        values = [_without_offset(value) for value in given] if self._copies_views else given
        copied = [(value, copy) for value, copy in zip(given, values, strict=True) if copy is not value]
        inputs = self._inputs(values, (context, *kwargs))
        program = self._programs.get(inputs.key)
        if program is None and self._needs_coverage_run(inputs):
            return self._run_for_coverage(args, kwargs)
        if program is None:
            with _tracing:
                program = self._make_program(inputs, values, list(kwargs))
        elif type(program) is Program:
            self._misses = self._failures = 0
        if type(program) is Program and copied and not _only_reads(program.recording, inputs, copied):
            self._copies_views, program = False, None
        if program is None:  # what is watched, lifted or copied has changed, so start again
            return self(*args, **kwargs)
        if isinstance(program, Program):
            try:
                return program(inputs)
            except Uncompilable as error:  # raised before the launch
                program = self._fall_back(error)
        result = self.function(*args, **kwargs)
        self._warn(program.reason)  # only now, because a mistake in the step itself needs no warning
        return result

    def _needs_coverage_run(self, inputs: Inputs) -> bool:
        if self._stopped_traces >= _MAX_STOPPED_TRACES:
            return True
        has_hazard = any(watch.hazard for watch in inputs.watches)
        if self._coverage_runs:
            return has_hazard and self._coverage_runs < _MAX_COVERAGE_RUNS
        return not has_hazard and any(watch.meets_library for watch in inputs.watches)

    def _run_for_coverage(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Run eagerly, to see which code of libraries the step uses."""
        if self._stopped_traces < _MAX_STOPPED_TRACES:
            self._coverage = Coverage(includes_users_code=True)
        self._coverage_runs, self._stopped_traces, self._watches = self._coverage_runs + 1, 0, [None, None]
        with self._coverage.learning():
            return self.function(*args, **kwargs)

    def _inputs(self, values: Sequence[Any], context: Hashable) -> Inputs:
        plain = [_is_plain_tensor(value) for value in values]
        others = [value for value, is_plain in zip(values, plain, strict=True) if not is_plain]
        watches = self._watches
        while True:
            if watches[0] is None or not watches[0].is_current():
                watches[0] = Watch(
                    [self._coverage, self.function, _GLOBAL_HOOKS], self._coverage, self._lifts_hyperparameters
                )
            if others and not (watches[1] and _same(watches[1].roots, others) and watches[1].is_current()):
                watches[1] = Watch(others, self._coverage, self._lifts_hyperparameters)
            if watches[0].name_count == len(self._coverage.names):  # else the arguments' code named new attributes
                break
        tensors = [value for value, is_plain in zip(values, plain, strict=True) if is_plain]
        return Inputs(watches[: 1 + bool(others)], tensors, (context, *plain))

    def _make_program(self, inputs: Inputs, values: list[Any], keywords: list[str]) -> Program | _Eager | None:
        """Trace the step. None asks the caller to gather the inputs again, and retry."""
        self._misses += 1
        if self._misses > _MAX_MISSES:
            self._warn("it keeps meeting new shapes or Python values; pass a changing number as a tensor")
            if inputs.key not in self._programs and not self.fullgraph:
                self._remember(inputs.key, None)
                return _Eager(None)
        count = len(values) - len(keywords)
        args, kwargs = values[:count], dict(zip(keywords, values[count:], strict=True))
        program: Program | _Eager
        try:
            program = Program(Recording(lambda: self.function(*args, **kwargs), inputs, self._coverage), inputs)
            self._failures, self._stopped_traces, self._lifted_key = 0, 0, None
        except UnseenCode:
            self._misses, self._stopped_traces, self._watches = self._misses - 1, self._stopped_traces + 1, [None, None]
            return None
        except StateChanged as error:
            self._failures += 1
            if self._failures < _MAX_FAILURES and not all(watch.is_current() for watch in inputs.watches):
                return None  # the step filled an `lru_cache`, the one change that outlasts a trace
            return _Eager(str(error) if self._failures == _MAX_FAILURES else None)
        except Exception as error:
            if inputs.numbers:  # perhaps the step needs a hyperparameter's value, so retry with constants
                self._lifted_key = inputs.key
                self._lift_hyperparameters(False)
                return None
            key, self._lifted_key = self._lifted_key, None
            if key is not None:  # it fails with constants too, so go back to lifting
                self._lift_hyperparameters(True)
            program = self._fall_back(error)
            self._failures += 1
            self._remember(inputs.key if key is None else key, program)
            return program
        self._remember(inputs.key, program)
        return program

    def _lift_hyperparameters(self, lifts: bool) -> None:
        self._lifts_hyperparameters, self._watches = lifts, [None, None]

    def _remember(self, key: Hashable, program: Program | _Eager | None) -> None:
        if len(self._programs) >= _MAX_PROGRAMS:
            del self._programs[next(iter(self._programs))]
        self._programs[key] = program

    def _fall_back(self, error: Exception) -> _Eager:
        if self.fullgraph:
            raise RuntimeError(
                f"{self._name()} cannot be one program (fullgraph=True), because {explain(error)}"
            ) from error
        return _Eager(explain(error))

    def _warn(self, reason: str | None) -> None:
        if reason is not None and reason not in self._warned:
            self._warned.add(reason)
            warnings.warn(f"{self._name()} falls back to eager, because {reason}", stacklevel=caller_level())

    def _name(self) -> str:
        return f"compile({getattr(self.function, '__qualname__', type(self.function).__name__)})"


def _context() -> Hashable | None:
    """The modes that shape a trace; or None if something must see each op, so that the call has to be eager."""
    if local.scope is not None or anomaly.enabled or engine.observers or protocol.is_mode_enabled():
        return None
    intercepted = [getattr(interceptor, "cache_key", None) for interceptor in state.interceptors]
    if None in intercepted:
        return None
    return (
        state.grad_enabled,
        local.inference,
        settings.current,
        is_strict(),
        protocol.are_subclasses_enabled(),
        devices.get_default_device(),
        devices.current_indices(),
        *intercepted,
    )


def _is_plain_tensor(value: Any) -> bool:
    """Whether the argument has no Python state to watch."""
    if not isinstance(value, TensorBase) or vars(value):
        return False
    if type(value) not in protocol.plain_types and protocol.overrides(type(value)):
        return False
    return value._autograd_meta is None or not (
        value._autograd_meta.hooks or value._autograd_meta.post_accumulate_hooks
    )


def _without_offset(value: Any) -> Any:
    """A batch such as `data[i:i + 32]` is copied, so that its offset need not be compiled in."""
    is_slice = _is_plain_tensor(value) and value._spec.needs_offset and not value.requires_grad
    return primitives.clone(value) if is_slice else value


def _only_reads(recording: Recording, inputs: Inputs, copied: Sequence[tuple[Any, Any]]) -> bool:
    """Whether the step only reads these arguments, so that it cannot tell them from their copies."""
    not_only_read = {inputs.storages[position] for position in recording.not_only_read}
    return not any(original._storage in not_only_read or copy._storage in not_only_read for original, copy in copied)


def _same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second))
