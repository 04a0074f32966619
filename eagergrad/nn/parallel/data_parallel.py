"""One process, several devices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec, make_single_device_sharding

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad._backend import devices
from eagergrad.nn.modules.module import Module
from eagergrad.utils._pytree import tree_map_only

__all__ = ["DataParallel"]


def _moved(value: Any, place: Any) -> Any:
    return tree_map_only(Tensor, lambda each: each.to(place), value)


class DataParallel(Module):
    """Runs `module` once, with its weights replicated over several devices and its inputs sharded over them.

    The results are those of the module on the whole batch. So batch norm uses the statistics of the whole batch, and a
    0-dim output stays 0-dim, where PyTorch has one of each for every device.

    Args:
        module: it moves to the first device.
        device_ids: accelerators by number, all of them by default; or host devices such as "cpu:1". With numbers and no
            accelerator, the module runs as it is.
        output_device: where the results go, by default the first device.
        dim: the batch dim of the inputs. An input whose size there does not divide evenly is replicated.

    Example:
        >>> model = nn.DataParallel(nn.Linear(4, 2))
        >>> model(torch.ones(8, 4)).shape
        torch.Size([8, 2])
    """

    def __init__(
        self, module: Module, device_ids: Sequence[Any] | None = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        count = eagergrad.accelerator.device_count()
        are_hosts = device_ids is not None and all(eagergrad.device(each).type == "cpu" for each in device_ids)
        self.device_ids = list(range(count) if device_ids is None or not (count or are_hosts) else device_ids)
        if len(set(map(devices.resolve, self.device_ids))) < len(self.device_ids):
            raise ValueError(f"device_ids must name distinct devices, but got {self.device_ids}")
        self.module, self.output_device, self.dim = module, output_device, dim
        if self.device_ids:
            module.to(self.device_ids[0])

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if not self.device_ids:
            return self.module(*inputs, **kwargs)
        first = eagergrad.device(self.device_ids[0])
        if len(self.device_ids) > 1:
            output = self._sharded_forward(inputs, kwargs)
        else:
            inputs, kwargs = _moved((inputs, kwargs), first)
            output = self.module(*inputs, **kwargs)
        return output if self.output_device is None else _moved(output, eagergrad.device(self.output_device))

    def _sharded_forward(self, inputs: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        mesh = Mesh(np.array([devices.to_jax(devices.resolve(each)) for each in self.device_ids]), ("batch",))
        replicated, first = NamedSharding(mesh, PartitionSpec()), make_single_device_sharding(mesh.devices[0])

        def sharded(tensor: Tensor) -> Tensor:
            if not -tensor.ndim <= self.dim < tensor.ndim or tensor.shape[self.dim] % mesh.size:
                return tensor.to(replicated)
            return tensor.to(NamedSharding(mesh, PartitionSpec(*[None] * (self.dim % tensor.ndim), "batch")))

        inputs, kwargs = tree_map_only(Tensor, sharded, (inputs, kwargs))
        buffers = dict(self.module.named_buffers())
        replicas = _moved({**dict(self.module.named_parameters()), **buffers}, replicated)
        output = eagergrad.func.functional_call(self.module, replicas, tuple(inputs), kwargs)
        with eagergrad.no_grad():
            for name, buffer in buffers.items():
                buffer.data.copy_(replicas[name].to(first))
        return _moved(output, first)


_lazy.attach(globals())
