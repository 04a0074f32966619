"""Spectral normalisation as a forward hook. `parametrizations.spectral_norm` is the newer form."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from eagergrad import Tensor, linalg, no_grad
from eagergrad.nn.parameter import Parameter
from eagergrad.nn.utils import _norms

if TYPE_CHECKING:
    from eagergrad.nn.modules._typing import ModuleT

__all__ = [
    "SpectralNorm", "SpectralNormLoadStateDictPreHook", "SpectralNormStateDictHook", "remove_spectral_norm",
    "spectral_norm",
]  # fmt: skip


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


class SpectralNormStateDictHook:
    """Notes the format of the weight's entries in a state dict."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    def __call__(self, module: Any, state_dict: Any, prefix: str, local_metadata: dict[str, Any]) -> None:
        self.fn._note_version(module, state_dict, prefix, local_metadata)


class SpectralNormLoadStateDictPreHook:
    """Converts a state dict from before PyTorch 1.0, which has the normalised weight in place of the right vector."""

    def __init__(self, fn: SpectralNorm) -> None:
        self.fn = fn

    @no_grad()
    def __call__(self, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
        key = prefix + self.fn.name
        if f"{key}_v" in state_dict or not {key, f"{key}_orig", f"{key}_u"} <= state_dict.keys():
            return
        weight, left = state_dict[f"{key}_orig"], state_dict[f"{key}_u"]
        matrix, divisor = _norms.as_matrix(weight, self.fn.dim), weight.norm() / state_dict.pop(key).norm()
        right = linalg.pinv(matrix) @ left
        state_dict[f"{key}_v"] = right * (divisor / left.dot(matrix @ right))


def spectral_norm(
    module: ModuleT, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> ModuleT:
    """Divide a parameter by its largest singular value, whose estimate improves at each call in training mode."""
    _norms.check_no_hook(module, SpectralNorm, name, "spectral_norm")
    hook, weight = (
        SpectralNorm(name, n_power_iterations, _norms.output_dim(module, dim), eps),
        _norms.made_parameter(module, name, "SpectralNorm"),
    )
    left, right = _norms.random_directions(_norms.as_matrix(weight.data, hook.dim), eps)
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)  # type: ignore[arg-type]
    module.register_buffer(f"{name}_u", left)
    module.register_buffer(f"{name}_v", right)
    setattr(module, name, weight.data)  # initialisers that look for the old name still reach the values
    module.register_forward_pre_hook(hook)
    module._register_state_dict_hook(SpectralNormStateDictHook(hook))
    module._register_load_state_dict_pre_hook(SpectralNormLoadStateDictPreHook(hook))
    return module


def remove_spectral_norm(module: ModuleT, name: str = "weight") -> ModuleT:
    """Go back to one parameter, with the normalised values."""
    hook = _norms.pop_hook(module, SpectralNorm, name, "spectral_norm")
    weight = hook.compute_weight(module, do_power_iteration=False)
    for table in (module._state_dict_hooks, module._load_state_dict_pre_hooks):
        for key, each in list(table.items()):
            # Models that earlier releases pickled have the bare method as their hook.
            if getattr(getattr(each, "hook", each), "fn", None) is hook or each == hook._note_version:
                del table[key]
    for suffix in ("", "_orig", "_u", "_v"):
        delattr(module, name + suffix)
    setattr(module, name, Parameter(weight.data))
    return module
