"""One function of arrays and numbers, for one set of types, and the tier in which it runs."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from eagergrad._backend import devices
from eagergrad._backend.numbers import Number
from eagergrad._backend.scopes import x64
from eagergrad._backend.value_checks import Failure
from eagergrad._runtime import drafts, executable, forks, heap, host_checks, options, policy, promotion, values
from eagergrad._runtime.executable import Executable
from eagergrad._runtime.interpreter import direct, jaxprs
from eagergrad._runtime.interpreter.meter import Meter, Unsupported
from eagergrad._runtime.promotion import Promoted
from eagergrad._runtime.values import IRREGULAR, SHARED, Array, ArrayType, Value

_serial_numbers = itertools.count()


class Call(Promoted):
    """A subclass gives `function`. Its first `written` results replace its first arrays.

    donates: a launch reuses the buffers of those arrays.
    moved: the places of the arrays that live on another device.
    is_whole_program: it is compiled at first sight, and never fused.
    """

    results: list[ArrayType] | None = None  # known from the first run or trace
    failures: Sequence[Failure] = ()  # known from the trace; with any, the function's last output is their flag
    checks_values = False
    host_check: host_checks.HostCheck | None = None
    is_light = False  # it could wait in the queue, if its values are known to pass their checks
    can_wait = False  # it is light, and checks no values
    load = 1.0  # its time, in launches: see `policy`
    overhead = traffic = 0.0  # of one interpreted run: see `Meter`
    _jaxpr: Any = None
    # How it is interpreted: by running its function on NumPy, or its jaxpr as a `Routine`. None if it cannot be.
    _interpreter: Any = direct

    def __init__(
        self,
        name: str,
        device: devices.device,
        arrays: Sequence[ArrayType],
        number_kinds: Sequence[type],
        *,
        written: int = 0,
        donates: bool = False,
        moved: Sequence[int] = (),
        cpu_options: options.Options = (),
        is_whole_program: bool = False,
    ) -> None:
        self.serial = next(_serial_numbers)  # stands for the call in keys, which so keep no evicted call alive
        self.name, self.device, self.arrays, self.number_kinds = name, device, arrays, number_kinds
        self.written, self.donates, self.moved, self.cpu_options = written, donates, moved, cpu_options
        self.touched_bytes = sum([each.nbytes for each in arrays])  # with its results', once those are known
        self._runs_alone = donates or bool(moved) or is_whole_program
        self._starts_as_draft = policy.expects_new_shapes(device.type) and not is_whole_program
        if device is not devices.CPU or is_whole_program:
            self._interpreter = None

    def function(self, *arguments: Any) -> Sequence[Any]:
        """From the arrays, then the numbers, to the results."""
        raise NotImplementedError

    @functools.cached_property
    def _named(self) -> Callable[..., Sequence[jax.Array]]:
        """The one object under which JAX caches the function's trace."""

        def run(*arguments: Any) -> Sequence[Any]:
            return self.function(*arguments)

        run.__name__ = self.name
        return run

    @functools.cached_property
    def _jitted(self) -> Callable[..., Sequence[jax.Array]]:
        settings: dict[str, Any] = {"donate_argnums": range(self.written)} if self.donates else {}
        if not self.arrays and devices.placement(self.device) is not None:
            settings["out_shardings"] = jax.sharding.make_single_device_sharding(devices.placement(self.device))
        return options.jit(self._named, self.cpu_options, self.device, **settings)

    def through_jit(self, arrays: list[Array], numbers: Sequence[Number]) -> Sequence[jax.Array]:
        """Call `jax.jit` itself, which also takes tracers, sharded arrays and arrays of other shapes."""
        forks.check_xla(f"'{self.name}' on a traced or sharded tensor")
        self.trace()
        pairs = zip(numbers, self.number_kinds, strict=True)
        numbers = [kind(number) if type(number) is complex else number for number, kind in pairs]
        with x64(True):
            return self._jitted(*self._gathered(arrays), *numbers)

    def _gathered(self, arrays: list[Array]) -> list[Array]:
        for place in self.moved:
            with x64(True):
                arrays[place] = jax.device_put(arrays[place], devices.to_jax(self.device))
        return arrays

    def trace(self) -> Any:
        """The function's closed jaxpr. Finding it also finds the results' types and the host check."""
        if self._jaxpr is not None:
            return self._jaxpr
        arrays = [jax.ShapeDtypeStruct(tuple(shape), dtype) for shape, dtype in self.arrays]
        numbers = [
            jax.ShapeDtypeStruct((), np.dtype(k), weak_type=k in (int, float, complex)) for k in self.number_kinds
        ]
        with x64(True):
            traced = jax.jit(self._named).trace(*arrays, *numbers).jaxpr
        results = [ArrayType(each.shape, each.dtype) for each in traced.out_avals]
        results = results[:-1] if self.failures else results
        if self.results not in (None, results):
            raise AssertionError(f"{self.name} gives {results} when compiled, but gave {self.results} on NumPy")
        self._learn(results, bool(self.failures))
        if not self.steps:
            self._set_steps(len(jaxprs.Graph(traced).equations))
        if self.failures and self.device.type == "cpu":
            self.host_check = host_checks.find(traced, len(self.failures))
        self._jaxpr = traced
        return traced

    def _learn(self, results: list[ArrayType], checks_values: bool) -> None:
        sizes, limits = [each.nbytes for each in (*self.arrays, *results)], policy.limits(self.device.type)
        if self.device.type == "cpu":
            heap.expect(max(sizes, default=0))
        self.results, self.checks_values, self.touched_bytes = results, checks_values, sum(sizes)
        self.load = 1 + self.touched_bytes / limits.bytes_of_a_launch
        self.is_light = self.load <= policy.MOST_LOAD_OF_A_WAITING_CALL and not self._runs_alone
        self.can_wait = self.is_light and not checks_values

    def evaluate(self, *arguments: Any) -> list[jax.Array]:
        """The function as part of a program that is being traced. `trace` must have been called."""
        return jax.core.eval_jaxpr(self._jaxpr.jaxpr, self._jaxpr.consts, *arguments)

    def _build(self, *context: Any) -> Executable:
        self.trace()
        donated = self.written if self.donates else 0

        def build(more: options.Options) -> Executable:
            chosen = (*self.cpu_options, *more)
            return Executable(self.name, self.evaluate, self.arrays, self.number_kinds, self.device, chosen, donated)

        return drafts.Draft(build, self.load) if self._starts_as_draft else build(())

    @property
    def is_compiled(self) -> bool:
        """Whether its next run will be."""
        return forks.has_xla and (self.work >= self.price or self._interpreter is None or policy.always_compiles)

    def run(
        self, operands: Sequence[Value], numbers: Sequence[Number], flags: int, will_fuse: bool = False
    ) -> Sequence[Array]:
        """The results, then perhaps the flag. Call under the lock, with computed operands and all their flags.

        `will_fuse` says that it is part of a sequence that recurs, and so need not hurry to be compiled alone.
        """
        if flags & IRREGULAR and not self._fits(operands):
            return self.through_jit([_snapshot(value) for value in operands], numbers)
        promotion.count_bytes(self.touched_bytes)
        stays_interpreted = bool(flags & SHARED) and self._is_cheaper_than_a_copy(operands)
        if stays_interpreted or not self.is_compiled:
            arrays: list[Array] = [np.asarray(values.present(value)) for value in operands]
            results = self._interpret(arrays, numbers)
            if results is not None:
                if not stays_interpreted:
                    self._spend((self.overhead + self.traffic) * (1 if will_fuse else self._weight()))
                if self.checks_values and (self.work >= policy.TRACE or self._recurs_in_a_heavy_loop) and forks.has_xla:
                    self.trace()  # so that it can wait in the queue
                return [_detached(result, arrays if flags & SHARED else ()) for result in results]
            forks.check_xla(f"'{self.name}', which the interpreter lacks,")
        arrays = [_snapshot(value) for value in operands] if flags else executable.arguments(operands)
        return self.executable()(self._gathered(arrays) if self.moved else arrays, numbers)

    def _fits(self, operands: Sequence[Value]) -> bool:
        return all(
            value.array.shape == expected.shape and not values.of_any(value.array).flags
            for value, expected in zip(operands, self.arrays, strict=True)
        )

    def _is_cheaper_than_a_copy(self, operands: Sequence[Value]) -> bool:
        """Whether interpreting beats copying the user's NumPy memory for XLA, as when a dataset gives one batch."""
        shared = sum(value.array.nbytes for value in operands if value.flags & SHARED)
        return not policy.always_compiles and self.overhead + self.traffic < shared * policy.COPIED_BYTE

    def _interpret(self, arrays: list[Array], numbers: Sequence[Number]) -> list[Any] | None:
        """None if the call must be compiled after all."""
        with np.errstate(all="ignore"):
            outcome = direct.run(self.function, arrays, numbers) if self._interpreter is direct else None
            if outcome is not None:
                results, cost = outcome
                if self.results is None:
                    self._learn([ArrayType(each.shape, each.dtype) for each in results], cost.checks_values)
                    self._price(cost)
            else:
                if self._interpreter is direct:
                    self._interpreter = self._routine()
                    if self.is_compiled:
                        return None
                if self._interpreter is None:
                    return None
                try:
                    results = self._interpreter(*arrays, *map(np.asarray, numbers, self.number_kinds))
                except Unsupported:  # a primitive may refuse only once it sees its operands
                    self._interpreter = None
                    return None
        return results

    def _routine(self) -> jaxprs.Routine | None:
        try:
            routine = jaxprs.Routine(jaxprs.Graph(self.trace()))
        except Unsupported:
            return None
        self._price(routine.meter)
        if self.overhead + self.traffic >= self.price * policy.HEAD_START:  # one run would start the compilation
            self.work = max(self.work, self.price)
        return routine

    def _price(self, cost: Meter) -> None:
        self._set_steps(cost.steps - cost.repeated_steps)
        self.overhead, self.traffic = cost.overhead, cost.traffic


def _snapshot(value: Value) -> Array:
    """XLA reads its arguments later, when the user may have written to shared memory."""
    return value.array.copy() if value.flags & SHARED else values.present(value)


def _detached(result: np.ndarray[Any, Any], changeable: Sequence[Array]) -> np.ndarray[Any, Any]:
    """An interpreted result as a contiguous array, which keeps no larger one alive and which no write can reach."""
    base = result.base
    if base is None:
        is_fit = not changeable or not any(result is each for each in changeable)
    else:
        is_fit = not changeable and getattr(base, "nbytes", 0) <= 2 * result.nbytes
    return np.asarray(result, order="C") if is_fit else np.array(result, order="C")
