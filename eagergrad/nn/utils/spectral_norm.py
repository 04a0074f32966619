"""Spectral normalisation as a forward hook. `parametrizations.spectral_norm` is the newer form."""

from __future__ import annotations

from typing import Any

from eagergrad import Tensor
from eagergrad.nn.parameter import Parameter
from eagergrad.nn.utils import _norms

__all__ = ["SpectralNorm", "remove_spectral_norm", "spectral_norm"]


class SpectralNorm:
    """The hook that recomputes the weight before each call."""

    def __init__(self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        _norms.check_iterations(n_power_iterations)
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Any, do_power_iteration: bool) -> Tensor:
        weight, left, right = (getattr(module, self.name + suffix) for suffix in ("_orig", "_u", "_v"))
        matrix = _norms.as_matrix(weight, self.dim)
        if do_power_iteration:
            _norms.power_iterate(matrix.mH, left, right, self.n_power_iterations, self.eps)
        return weight / _norms.largest_singular_value(matrix, left, right)

    def __call__(self, module: Any, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    def _note_version(self, module: Any, state_dict: Any, prefix: str, metadata: dict[str, Any]) -> None:
        """Without this, PyTorch takes a checkpoint for one of its oldest format."""
        metadata.setdefault("spectral_norm", {})[f"{self.name}.version"] = 1


def spectral_norm(
    module: Any, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Any:
    """Divide a parameter by its largest singular value, whose estimate improves at each call in training mode."""
    _norms.check_no_hook(module, SpectralNorm, name, "spectral_norm")
    hook, weight = (
        SpectralNorm(name, n_power_iterations, _norms.output_dim(module, dim), eps),
        module.get_parameter(name),
    )
    left, right = _norms.random_directions(_norms.as_matrix(weight.data, hook.dim), eps)
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    module.register_buffer(f"{name}_u", left)
    module.register_buffer(f"{name}_v", right)
    setattr(module, name, weight.data)  # initialisers that look for the old name still reach the values
    module.register_forward_pre_hook(hook)
    module._register_state_dict_hook(hook._note_version)
    return module


def remove_spectral_norm(module: Any, name: str = "weight") -> Any:
    """Go back to one parameter, with the normalised values."""
    hook = _norms.pop_hook(module, SpectralNorm, name, "spectral_norm")
    weight = hook.compute_weight(module, do_power_iteration=False)
    for key in [key for key, each in module._state_dict_hooks.items() if each == hook._note_version]:
        del module._state_dict_hooks[key]
    for suffix in ("", "_orig", "_u", "_v"):
        delattr(module, name + suffix)
    setattr(module, name, Parameter(weight.data))
    return module
