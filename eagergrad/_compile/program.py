"""Run a recorded step: one launch, and then its effects on the real tensors."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._autograd import history, leaves, rebinding
from eagergrad._autograd.meta import Creation, ViewMeta, ensure_meta
from eagergrad._autograd.sharding import shard_like
from eagergrad._backend import dtypes
from eagergrad._compile.errors import Uncompilable
from eagergrad._compile.inputs import Inputs
from eagergrad._compile.recording import Recording
from eagergrad._compile.results import build_tensors
from eagergrad._compile.returned import Parts
from eagergrad._core.spec import fresh_spec, tensor_type
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import make, new_counter
from eagergrad._runtime import host_checks, queue
from eagergrad._runtime.call import Call
from eagergrad._runtime.values import IRREGULAR, SHARED, ArrayType, Value

_flags_of = operator.attrgetter("flags")


class _ProgramCall(Call):
    """The recording as a call of the runtime, on the arrays that it reads or writes.

    With `checks` it also returns the error flag of its value checks, and with `flag_only` nothing else.
    """

    def __init__(self, recording: Recording, inputs: Inputs, *, checks: bool, flag_only: bool = False) -> None:
        self._recording, self._flag_only = recording, flag_only
        self._number_count, self._stream_count = len(inputs.numbers), len(inputs.generators)
        self._used = [*recording.written, *recording.read]
        self.failures = recording.failures if checks else ()
        types = dict(zip(recording.positions, recording.types, strict=True))
        written = 0 if flag_only else len(recording.written)
        super().__init__(
            "step",
            recording.device,
            [ArrayType(types[position].shape, types[position].dtype) for position in self._used],
            [float] * self._number_count + [np.uint64] * len(recording.drawn),
            written=written,
            donates=bool(written),
            cpu_options=recording.cpu_options,
            is_whole_program=True,
        )

    def function(self, *arguments: Any) -> list[jax.Array]:
        recording = self._recording
        given, rest = dict(zip(self._used, arguments, strict=False)), arguments[len(self._used) :]
        arrays = [
            given.get(position, jnp.zeros(like.shape, like.dtype))
            for position, like in zip(recording.positions, recording.types, strict=True)
        ]
        if [array.shape for array in arrays] != [like.shape for like in recording.types]:
            raise Uncompilable("the storage of one of its tensors has been resized")
        drawn = dict(zip(recording.drawn, rest[self._number_count :], strict=True))
        streams = [drawn.get(position, jnp.uint64(0)) for position in range(self._stream_count)]
        jaxpr = recording.jaxpr
        results = jax.core.eval_jaxpr(jaxpr.jaxpr, jaxpr.consts, *arrays, *rest[: self._number_count], *streams)
        if self._flag_only:
            return results[-1:]
        if not self.failures:
            return results[:-1] if recording.failures else results
        for slot in range(self.written):
            results[slot] = jnp.where(results[-1][0] == 0, results[slot], arguments[slot])
        return results


class Program:
    """A recording that can be called. If it fails a value check, such as a label out of range, it changes nothing.

    On a CPU, simple checks of integers are made on the host first, so that nothing has to wait for the launch.
    Otherwise the program computes an error flag, and writes the old values back if that is set.
    """

    def __init__(self, recording: Recording, inputs: Inputs) -> None:
        self.recording = recording
        self._host_check = _host_check(recording)
        self._call = _ProgramCall(recording, inputs, checks=self._host_check is None)
        self._check_call = _ProgramCall(recording, inputs, checks=True, flag_only=True)

    def __call__(self, inputs: Inputs) -> Any:
        recording = self.recording
        values = self._launch(inputs)
        tensors = build_tensors(inputs, recording.blueprints, recording.new_versions, values[: recording.new_count])
        for position, amount in recording.version_increments:
            counter = inputs.counters[position]
            counter.value += amount
            counter.writer, counter.site = "a compiled step", None
        for position, number in recording.new_grads:
            ensure_meta(tensors[position]).grad = None if number is None else tensors[number]
            if number is not None:
                shard_like(tensors[number], tensors[position])
        for position, flag in recording.new_requires_grad:
            leaves.set_requires_grad(tensors[position], flag)
        for holder, attribute, value in recording.assignments:
            setattr(holder, attribute, value)
        for position, amount in recording.draws:
            inputs.generators[position]._draws += amount
        for position, state in recording.reseeded:
            inputs.generators[position]._restart(*state)
        if recording.differentiation is not None:
            outputs, sources = ([tensors[n] for n in chosen] for chosen in (recording.outputs, recording.sources))
            recording.differentiation.attach(outputs, sources, self._residuals(inputs, values[recording.new_count :]))
        for view, base, creation in recording.views:
            _make_view_of(tensors[view], tensors[base], creation)
        for position, number in recording.rebound:
            source = tensors[number]
            rebinding.rebind(tensors[position], source._storage, source._spec, source._offset)
        return recording.build_result(Parts(tensors, inputs.watches, {}))

    def _launch(self, inputs: Inputs) -> Sequence[Value]:
        recording, storages = self.recording, inputs.storages
        numbers: list[Any] = list(map(float, inputs.numbers))
        numbers += [np.uint64(inputs.generators[position]._stream()) for position in recording.drawn]
        if self._host_check is not None and not self._will_pass(self._host_check, storages):
            self._raise_if_failing(storages, numbers)
        read = [storages[position].value for position in recording.read]
        flags = functools.reduce(operator.or_, map(_flags_of, read), 0)
        return queue.write(self._call, [storages[position] for position in recording.written], read, numbers, flags)

    def _will_pass(self, check: host_checks.HostCheck, storages: Sequence[Storage]) -> bool:
        read = [storages[self.recording.positions[number]] for number in check.inputs]
        if any(each.value.flags & IRREGULAR for each in read):
            return False
        return check.holds([each.copy().contents if each.value.flags & SHARED else each.contents for each in read])

    def _raise_if_failing(self, storages: Sequence[Storage], numbers: Sequence[Any]) -> None:
        used = [storages[position].value for position in (*self.recording.written, *self.recording.read)]
        queue.submit(self._check_call, used, numbers, functools.reduce(operator.or_, map(_flags_of, used), 0))

    def _tensor_of(self, value: Value) -> Any:
        type = tensor_type(value.array.shape, dtypes.from_numpy(value.array.dtype), self.recording.device)
        return make(Storage(value), fresh_spec(type), 0, new_counter())

    def _residuals(self, inputs: Inputs, computed: Sequence[Value]) -> list[Any]:
        """An input is saved with its version counter, so that the tape notices a later write to it."""
        remaining = iter(computed)
        return [
            self._tensor_of(next(remaining))
            if position is None
            else make(
                inputs.storages[position],
                fresh_spec(inputs.tensors[position]._spec.stored),
                0,
                inputs.counters[position],
            )
            for position in self.recording.residual_inputs
        ]


def _make_view_of(view: Any, base: Any, creation: Creation) -> None:
    """Make a result a view of another, keeping the compiled node as its history until one of them is written."""
    before, view._autograd_meta = view._autograd_meta, ViewMeta()
    view._autograd_meta.base, view._autograd_meta.creation = base, creation
    history.set_history(view, before.grad_fn, before.output_nr)


def _host_check(recording: Recording) -> host_checks.HostCheck | None:
    if not recording.failures or recording.device.type != "cpu":
        return None
    check = host_checks.find(recording.jaxpr, len(recording.failures))
    return check if check is not None and all(number < len(recording.positions) for number in check.inputs) else None
