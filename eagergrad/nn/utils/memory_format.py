"""Change the order in memory of only the convolutions' weights."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from eagergrad.nn.modules import conv

if TYPE_CHECKING:
    from eagergrad.nn.modules._typing import ModuleT

__all__ = ["convert_conv2d_weight_memory_format", "convert_conv3d_weight_memory_format"]


def _convert(module: Any, memory_format: Any, *classes: type) -> Any:
    for layer in module.modules():
        if issubclass(type(layer), classes):
            layer.weight.data = layer.weight.detach().clone(memory_format=memory_format)
    return module


def convert_conv2d_weight_memory_format(module: ModuleT, memory_format: Any) -> ModuleT:
    """Give this format to the weight of every `Conv2d` and `ConvTranspose2d` in the module."""
    return _convert(module, memory_format, conv.Conv2d, conv.ConvTranspose2d)


def convert_conv3d_weight_memory_format(module: ModuleT, memory_format: Any) -> ModuleT:
    """Give this format to the weight of every `Conv3d` and `ConvTranspose3d` in the module."""
    return _convert(module, memory_format, conv.Conv3d, conv.ConvTranspose3d)
