"""Run a recorded step: one launch, and then its effects on the real tensors."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._autograd import leaves, rebinding
from eagergrad._autograd.meta import ensure_meta
from eagergrad._autograd.sharding import shard_like
from eagergrad._backend import compiler, devices, host_checks, numbers, value_checks
from eagergrad._backend.scopes import x64
from eagergrad._compile.errors import Uncompilable
from eagergrad._compile.inputs import Inputs
from eagergrad._compile.recording import Recording
from eagergrad._compile.results import build_tensors
from eagergrad._core import batches
from eagergrad._core.kernel import private_copy
from eagergrad._core.spec import fresh_spec
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import make, wrap


class Program:
    """A step that fails a value check changes nothing.

    On a CPU, simple checks of integers, such as labels, are made on the host first, and nothing has
    to wait for the step. Otherwise the step computes the flag, and writes the old values back if it is set.
    """

    def __init__(self, recording: Recording, inputs: Inputs) -> None:
        self.recording = recording
        self._used = [*recording.written, *recording.read]
        self._number = numbers.on_device(recording.device, float).get
        self._host_check = _host_check(recording)
        used, number_count, stream_count = self._used, len(inputs.numbers), len(inputs.generators)
        is_checked_ahead = self._host_check is not None

        def evaluate(*flat: Any) -> list[jax.Array]:
            given, rest = dict(zip(used, flat, strict=False)), flat[len(used) :]
            arrays = [
                given.get(p, jnp.zeros(like.shape, like.dtype))
                for p, like in zip(recording.positions, recording.types, strict=True)
            ]
            if [array.shape for array in arrays] != [like.shape for like in recording.types]:
                raise Uncompilable("the storage of one of its tensors has been resized")
            drawn = dict(zip(recording.drawn, rest[number_count:], strict=True))
            streams = [drawn.get(position, jnp.uint64(0)) for position in range(stream_count)]
            return jax.core.eval_jaxpr(
                recording.jaxpr.jaxpr, recording.jaxpr.consts, *arrays, *rest[:number_count], *streams
            )

        def step(*flat: Any) -> list[jax.Array]:
            results = evaluate(*flat)
            if is_checked_ahead:
                return results[:-1]
            for slot in range(len(recording.written) if recording.failures else 0):
                results[slot] = jnp.where(results[-1][0] == 0, results[slot], flat[slot])
            return results

        placement = None if used else devices.placement(recording.device)
        placed: dict[str, Any] = (
            {} if placement is None else {"out_shardings": jax.sharding.make_single_device_sharding(placement)}
        )
        self._flag = jax.jit(lambda *flat: evaluate(*flat)[-1])
        self._jitted = jax.jit(
            step,
            compiler_options=compiler.accepted(recording.cpu_options, recording.device),
            donate_argnums=range(len(recording.written)),
            **placed,
        )

    def __call__(self, inputs: Inputs) -> Any:
        recording = self.recording
        arrays = self._launch(inputs)
        if recording.failures and self._host_check is None:
            report = value_checks.raise_if_set if recording.device.type == "cpu" else value_checks.defer
            report(arrays[-1], recording.failures)
        tensors = build_tensors(inputs, recording.blueprints, recording.new_versions, arrays[: recording.new_count])
        for position, amount in recording.bumps:
            counter = inputs.counters[position]
            counter.value += amount
            counter.writer, counter.site = "a compiled step", None
        for position, number in recording.new_grads:
            ensure_meta(tensors[position]).grad = None if number is None else tensors[number]
            if devices.meshes and number is not None:
                shard_like(tensors[number], tensors[position])
        for position, flag in recording.new_flags:
            leaves.set_requires_grad(tensors[position], flag)
        for position, amount in recording.draws:
            inputs.generators[position]._draws += amount
        for position, seed, draws in recording.reseeded:
            inputs.generators[position]._restart(seed, draws)
        if recording.differentiation is not None:
            outputs, sources = ([tensors[n] for n in chosen] for chosen in (recording.outputs, recording.sources))
            recording.differentiation.attach(outputs, sources, self._residuals(inputs, arrays[recording.new_count :]))
        for position, number in recording.rebound:
            source = tensors[number]
            rebinding.rebind(tensors[position], source._storage, source._spec, source._offset)
        return recording.build_result(tensors)

    def _launch(self, inputs: Inputs) -> Sequence[jax.Array]:
        recording, storages = self.recording, inputs.storages
        batches.flush()
        arguments = [storages[position].array for position in self._used]
        for slot, position in enumerate(recording.written):
            if not storages[position].owned:
                arguments[slot] = private_copy(storages[position], recording.device)
        returned: list[Any] = []
        try:
            with x64(True):
                arguments += map(self._number, map(float, inputs.numbers))
                arguments += [np.uint64(inputs.generators[position]._stream()) for position in recording.drawn]
                if self._host_check is not None and not self._will_pass(self._host_check, storages):
                    value_checks.raise_if_set(self._flag(*arguments), recording.failures)
                # As in `Kernel.run_into`, a Ctrl-C must not fall between the donation and the capture.
                returned.extend(itertools.starmap(self._jitted, (arguments,)))
        finally:
            for position, array in zip(recording.written, returned[0] if returned else (), strict=False):
                storages[position].replace(array, True)
        return returned[0][len(recording.written) :]

    def _will_pass(self, check: host_checks.HostCheck, storages: Sequence[Storage]) -> bool:
        arrays = [storages[self.recording.positions[number]].array for number in check.inputs]
        return not devices.meshes and check.holds(arrays)

    def _residuals(self, inputs: Inputs, computed: Sequence[jax.Array]) -> list[Any]:
        """An input is saved with its version counter, so that the tape notices a later write to it."""
        supply = iter(computed)
        return [
            wrap(next(supply), self.recording.device, owned=True)
            if position is None
            else make(
                inputs.storages[position],
                fresh_spec(inputs.tensors[position]._spec.stored),
                0,
                inputs.counters[position],
            )
            for position in self.recording.residual_inputs
        ]


def _host_check(recording: Recording) -> host_checks.HostCheck | None:
    if not recording.failures or recording.device.type != "cpu":
        return None
    check = host_checks.translate(recording.jaxpr.jaxpr, len(recording.failures))
    return check if check is not None and all(number < len(recording.positions) for number in check.inputs) else None
