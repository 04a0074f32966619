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

_MAX_PLANS = 64
# After this many calls in a row that found no program, a state must occur twice to get one.
_MAX_MISSES = 8
# After this many traces in a row that gave no program, the function stays eager.
_MAX_FAILURES = 4
# A library's first run may import and look things up, which later ones do not. So it gets a second rehearsal.
_MAX_REHEARSALS = 2
# After this many traces have stopped at unseen code, an eager run finds the rest of it sooner.
_MAX_STOPS = 32
_GLOBAL_HOOKS = tuple(table for table in vars(_global_hooks).values() if isinstance(table, collections.OrderedDict))
# Tracing swaps tracers into shared tensors.
_tracing = threading.RLock()


class _Eager(NamedTuple):
    reason: str | None  # to warn of


class Dispatcher(Transparent):
    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        self.function, self.fullgraph = function, fullgraph
        self._coverage, self._rehearsals = Coverage(includes_users_code=False), 0
        self._watches: list[Any] = [None, None]  # of the function, and of the arguments that are not plain tensors
        self._plans: dict[Hashable, Program | _Eager | None] = {}
        self._lifted_key: Hashable | None = None  # of a call that is being tried again without lifting
        self._lifts_hyperparameters = self._copies_views = True
        self._misses = self._failures = self._stops = 0
        self._warned: set[str] = set()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        context = _context()
        if context is None or self._failures >= _MAX_FAILURES:
            return self.function(*args, **kwargs)
        given = [*args, *kwargs.values()]
        values = [_without_offset(value) for value in given] if self._copies_views else given
        copied = [(value, copy) for value, copy in zip(given, values, strict=True) if copy is not value]
        inputs = self._inputs(values, (context, *kwargs))
        plan = self._plans.get(inputs.key)
        if plan is None and self._needs_rehearsal(inputs):
            return self._rehearse(args, kwargs)
        if plan is None:
            with _tracing:
                plan = self._make_plan(inputs, values, list(kwargs))
        elif type(plan) is Program:
            self._misses = self._failures = 0
        if type(plan) is Program and copied and not _copies_stand_in(plan.recording, inputs, copied):
            self._copies_views, plan = False, None
        if plan is None:  # an assumption did not hold, and has been dropped
            return self(*args, **kwargs)
        if isinstance(plan, Program):
            try:
                return plan(inputs)
            except Uncompilable as error:  # raised before the launch
                plan = self._give_up(error)
        result = self.function(*args, **kwargs)
        self._warn(plan.reason)  # only now, because a mistake in the step itself needs no warning
        return result

    def _needs_rehearsal(self, inputs: Inputs) -> bool:
        if self._stops >= _MAX_STOPS:
            return True
        has_hazard = any(watch.hazard for watch in inputs.watches)
        if self._rehearsals:
            return has_hazard and self._rehearsals < _MAX_REHEARSALS
        return not has_hazard and any(watch.meets_library for watch in inputs.watches)

    def _rehearse(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Run eagerly, to see which code of libraries the step uses."""
        if self._stops < _MAX_STOPS:
            self._coverage = Coverage(includes_users_code=True)
        self._rehearsals, self._stops, self._watches = self._rehearsals + 1, 0, [None, None]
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
            if watches[0].name_count == len(self._coverage.names):  # else code among the arguments mentioned more
                break
        tensors = [value for value, is_plain in zip(values, plain, strict=True) if is_plain]
        return Inputs(watches[: 1 + bool(others)], tensors, (context, *plain))

    def _make_plan(self, inputs: Inputs, values: list[Any], keywords: list[str]) -> Program | _Eager | None:
        self._misses += 1
        if self._misses > _MAX_MISSES:
            self._warn("it keeps meeting new shapes or Python values; pass a changing number as a tensor")
            if inputs.key not in self._plans and not self.fullgraph:
                self._keep(inputs.key, None)
                return _Eager(None)
        count = len(values) - len(keywords)
        args, kwargs = values[:count], dict(zip(keywords, values[count:], strict=True))
        plan: Program | _Eager
        try:
            plan = Program(Recording(lambda: self.function(*args, **kwargs), inputs, self._coverage), inputs)
            self._failures, self._stops, self._lifted_key = 0, 0, None
        except UnseenCode:
            self._misses, self._stops, self._watches = self._misses - 1, self._stops + 1, [None, None]
            return None
        except StateChanged as error:
            self._failures += 1
            if self._failures < _MAX_FAILURES and not all(watch.is_current() for watch in inputs.watches):
                return None  # it has filled a cache, which is the one change that is not undone
            return _Eager(str(error) if self._failures == _MAX_FAILURES else None)
        except Exception as error:
            if inputs.numbers:  # the step may need a hyperparameter's value
                self._lifted_key = inputs.key
                self._lift_hyperparameters(False)
                return None
            key, self._lifted_key = self._lifted_key, None
            if key is not None:  # that was not the cause
                self._lift_hyperparameters(True)
            plan = self._give_up(error)
            self._failures += 1
            self._keep(inputs.key if key is None else key, plan)
            return plan
        self._keep(inputs.key, plan)
        return plan

    def _lift_hyperparameters(self, lifts: bool) -> None:
        self._lifts_hyperparameters, self._watches = lifts, [None, None]

    def _keep(self, key: Hashable, plan: Program | _Eager | None) -> None:
        if len(self._plans) >= _MAX_PLANS:
            del self._plans[next(iter(self._plans))]
        self._plans[key] = plan

    def _give_up(self, error: Exception) -> _Eager:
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


def _copies_stand_in(recording: Recording, inputs: Inputs, copied: Sequence[tuple[Any, Any]]) -> bool:
    """Whether the step only reads these arguments, so that it cannot tell them from their copies."""
    touched = {inputs.storages[position] for position in recording.touched}
    return not any(original._storage in touched or copy._storage in touched for original, copy in copied)


def _same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    return len(first) == len(second) and all(map(operator.is_, first, second))
