"""Weight normalisation as a forward hook. `parametrizations.weight_norm` is the newer form."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from eagergrad import Tensor
from eagergrad.nn.parameter import Parameter
from eagergrad.nn.utils import _norms

if TYPE_CHECKING:
    from eagergrad.nn.modules._typing import ModuleT

__all__ = ["WeightNorm", "remove_weight_norm", "weight_norm"]


class WeightNorm:
    """The hook that recomputes the weight before each call."""

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def compute_weight(self, module: Any) -> Tensor:
        return _norms.with_length(getattr(module, f"{self.name}_g"), getattr(module, f"{self.name}_v"), self.dim)

    @staticmethod
    def apply(module: Any, name: str, dim: int | None) -> WeightNorm:
        _norms.check_no_hook(module, WeightNorm, name, "weight_norm")
        hook, weight = WeightNorm(name, dim), _norms.made_parameter(module, name, "WeightNorm").data
        length = _norms.norm_of_slices(weight, hook.dim)
        delattr(module, name)
        module.register_parameter(f"{name}_g", Parameter(length))
        module.register_parameter(f"{name}_v", Parameter(weight))
        module.register_forward_pre_hook(hook)
        hook(module, ())
        return hook

    def remove(self, module: Any) -> None:
        weight = self.compute_weight(module)
        for suffix in ("", "_g", "_v"):
            delattr(module, self.name + suffix)
        setattr(module, self.name, Parameter(weight.data))

    def __call__(self, module: Any, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))


def weight_norm(module: ModuleT, name: str = "weight", dim: int | None = 0) -> ModuleT:
    """Replace a parameter by a length, `<name>_g`, and a direction, `<name>_v`, for each slice along `dim`."""
    warnings.warn(
        "`torch.nn.utils.weight_norm` is deprecated in favor of `torch.nn.utils.parametrizations.weight_norm`.",
        FutureWarning,
        stacklevel=2,
    )
    WeightNorm.apply(module, name, dim)
    return module


def remove_weight_norm(module: ModuleT, name: str = "weight") -> ModuleT:
    """Go back to one parameter, with the current values."""
    _norms.pop_hook(module, WeightNorm, name, "weight_norm").remove(module)
    return module
