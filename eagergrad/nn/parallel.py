"""The wrappers that scripts import for several devices. Only the one-device case exists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad.nn.modules.module import Module
from eagergrad.utils._pytree import tree_map_only

__all__ = ["DataParallel"]


def _moved(value: Any, device: eagergrad.device) -> Any:
    return tree_map_only(Tensor, lambda each: each.to(device), value)


class DataParallel(Module):
    """Runs `module` on the one accelerator, or as it is if there is none. It refuses several devices."""

    def __init__(
        self, module: Module, device_ids: Sequence[Any] | None = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        count = eagergrad.accelerator.device_count()
        self.device_ids = list(range(count) if device_ids is None or not count else device_ids)
        if len(self.device_ids) > 1:
            raise NotImplementedError("eagergrad lacks DataParallel over several devices. Pass device_ids=[0].")
        self.module, self.output_device, self.dim = module, output_device, dim
        if self.device_ids:
            module.to(self.device_ids[0])

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if not self.device_ids:
            return self.module(*inputs, **kwargs)
        inputs, kwargs = _moved((inputs, kwargs), eagergrad.device(self.device_ids[0]))
        output = self.module(*inputs, **kwargs)
        return output if self.output_device is None else _moved(output, eagergrad.device(self.output_device))


_lazy.attach(globals())
