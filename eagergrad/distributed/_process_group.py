"""A set of ranks, and the one way in which tensors enter and leave its collectives."""

from __future__ import annotations

import concurrent.futures
import datetime
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import eagergrad
from eagergrad import Tensor
from eagergrad._backend import devices
from eagergrad._backend.scopes import x64
from eagergrad._core import host
from eagergrad._core.tensor import wrap
from eagergrad._core.trace import local
from eagergrad._runtime import forks, values
from eagergrad.distributed import _programs, _tracing
from eagergrad.distributed._channel import Channel, Collective


class Work:
    """A collective that was started with `async_op=True`. Leave its tensors alone until it has completed."""

    def __init__(self, group: ProcessGroup, name: str, future: concurrent.futures.Future[Any]) -> None:
        self._group, self._name, self._future = group, name, future

    def wait(self, timeout: datetime.timedelta | None = None) -> bool:
        """Return True once the results are in their tensors. Raise if it failed, or at `timeout` or the group's."""
        self._group._channel.wait(self._future, self._name, (timeout or self._group._timeout).total_seconds())
        return True

    def is_completed(self) -> bool:
        """Whether it has ended, well or badly."""
        return self._future.done()

    def is_success(self) -> bool:
        """Whether it has not failed so far."""
        return self.exception() is None

    def exception(self) -> BaseException | None:
        """Its error, if it has failed."""
        return self._future.exception() if self._future.done() else None

    def result(self) -> list[Tensor]:
        """Wait, and return the tensors that it wrote."""
        self.wait()
        return self._future.result()

    def get_future(self) -> Any:
        raise NotImplementedError("eagergrad lacks Work.get_future. Call wait().")


class ProcessGroup(_tracing.Pinned):
    """Ranks that take part in collectives together. `init_process_group` and `new_group` make them."""

    _watched = ("_is_destroyed",)

    def __init__(self, channel: Channel, backend: str, timeout: datetime.timedelta, name: str) -> None:
        self._channel, self._backend, self._timeout, self.group_name = channel, backend, timeout, name
        self._is_destroyed = False

    def rank(self) -> int:
        """This process's place in the group."""
        return self._channel.position

    def size(self) -> int:
        """The number of ranks."""
        return len(self._channel.ranks)

    def name(self) -> str:
        """The backend's name."""
        return self._backend

    def __deepcopy__(self, memo: dict[int, Any]) -> ProcessGroup:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("cannot pickle a ProcessGroup, which exists only in the processes that made it")

    def _run(self, name: str, program: _programs.Program, tensors: Sequence[Tensor], **options: Any) -> list[Tensor]:
        """The results of a collective, as new tensors without history."""
        collective, device = Collective(name, program, tuple(options.items())), _device_of(tensors)
        arrays, channel = self._arrays(name, tensors), self._channel

        def run(arrays: list[Any]) -> Any:
            future = channel.submit(lambda: self._exchange(collective, arrays, device))
            return channel.wait(future, name, self._timeout.total_seconds())

        if local.scope is None:
            return [tensor_of(each, device) for each in run(arrays)]
        with x64(True):
            if self.size() > 1:
                results = _tracing.call_from_program(run, arrays, channel.result_types(collective, arrays))
            else:
                results = channel.simulated(collective, *(each[None] for each in arrays)) if arrays else []
        return [wrap(each, device) for each in results]

    def _run_into(
        self,
        name: str,
        program: _programs.Program,
        tensors: Sequence[Tensor],
        outputs: Sequence[Tensor],
        async_op: bool = False,
        arrange: Callable[[list[Tensor]], Sequence[Tensor]] = list,
        **options: Any,
    ) -> Work | None:
        """Run a collective, and copy its results, as `arrange` turns them into one for each, to `outputs`."""

        def store(results: list[Tensor]) -> list[Tensor]:
            for output, result in zip(outputs, arrange(results) if outputs else (), strict=True):
                overwrite(output, result)
            return list(outputs)

        if not async_op or local.scope is not None:
            done: concurrent.futures.Future[Any] = concurrent.futures.Future()
            done.set_result(store(self._run(name, program, tensors, **options)))
            return Work(self, name, done) if async_op else None
        collective, device = Collective(name, program, tuple(options.items())), _device_of(tensors)
        arrays = self._arrays(name, tensors)
        future = self._channel.submit(
            lambda: store([tensor_of(each, device) for each in self._exchange(collective, arrays, device)])
        )
        return Work(self, name, future)

    def _check_usable(self, name: str) -> None:
        forks.check_xla(name)
        if self._is_destroyed:
            raise ValueError(f"{name}: the process group has been destroyed")

    def _arrays(self, name: str, tensors: Sequence[Tensor]) -> list[Any]:
        self._check_usable(name)
        arrays = [host.logical_array(tensor) for tensor in tensors]
        if local.scope is None:
            flags = [values.of_any(array).flags for array in arrays]
            if values.TRACED in flags:
                raise RuntimeError(f"{name} cannot be part of a JAX transformation")
            if any(flags):
                raise RuntimeError(f"{name} got a sharded tensor. Give it `to_local()` or `full_tensor()`.")
            _tracing.finish_programs()
        return arrays

    def _exchange(self, collective: Collective, arrays: list[Any], device: devices.device) -> list[Any]:
        is_direct = self._backend != "gloo" and device.type in self._channel.meshes
        return self._channel.exchange(collective, arrays, device.type if is_direct else "cpu")


def _device_of(tensors: Sequence[Tensor]) -> devices.device:
    return tensors[0].device if tensors else devices.CPU


def tensor_of(array: Any, device: devices.device) -> Tensor:
    if device is not devices.CPU and array.device == devices.to_jax(device):
        return wrap(array, device)
    return host.upload(np.asarray(array), device)  # on a CPU, without a copy


def overwrite(tensor: Tensor, source: Tensor) -> None:
    """As PyTorch's collectives write: past autograd, and without a new version."""
    storage, is_whole = tensor._storage, tensor._spec is source._spec and tensor._spec.plain
    if is_whole and local.scope is None and not (storage.value.flags or source._storage.value.flags):
        storage.value = source._storage.value  # a lazy copy
        return
    with eagergrad.inference_mode(tensor.is_inference()), eagergrad.no_grad():
        tensor.data.copy_(source.reshape(tensor.shape))
