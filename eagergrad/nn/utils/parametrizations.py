"""Ready-made parametrisations."""

from __future__ import annotations

import functools
from typing import Any

from eagergrad import Tensor, _lazy
from eagergrad.nn import functional as F
from eagergrad.nn.modules.module import Module
from eagergrad.nn.utils import _norms
from eagergrad.nn.utils._orthogonal import MAPS, _Orthogonal
from eagergrad.nn.utils.parametrize import register_parametrization

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

_FIRST_ITERATIONS = 15


def _tensor_named(module: Module, name: str) -> Tensor:
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor):
        raise ValueError(f"Module '{module}' has no parameter or buffer with name '{name}'")
    return weight


def orthogonal(
    module: Module, name: str = "weight", orthogonal_map: str | None = None, *, use_trivialization: bool = True
) -> Module:
    """Keep a matrix, or each of a batch, orthogonal or unitary, by "matrix_exp", "cayley" or "householder"."""
    weight = _tensor_named(module, name)
    if weight.ndim < 2:
        raise ValueError(f"Expected a matrix or batch of matrices. Got a tensor of {weight.ndim} dimensions.")
    if orthogonal_map is None:
        orthogonal_map = "matrix_exp" if weight.shape[-2] == weight.shape[-1] or weight.is_complex() else "householder"
    if orthogonal_map not in MAPS:
        raise ValueError(
            f'orthogonal_map has to be one of "matrix_exp", "cayley", "householder". Got: {orthogonal_map}'
        )
    parametrization = _Orthogonal(weight, orthogonal_map, use_trivialization=use_trivialization)
    return register_parametrization(module, name, parametrization, unsafe=True)


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _norms.with_length(weight_g, weight_v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norms.norm_of_slices(weight, self.dim), weight


def _rename_older_keys(name: str, module: Module, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
    for number, key in enumerate((f"{prefix}{name}_g", f"{prefix}{name}_v")):
        if key in state_dict:
            state_dict[f"{prefix}parametrizations.{name}.original{number}"] = state_dict.pop(key)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Train a length and a direction for each slice along `dim`. Checkpoints of `nn.utils.weight_norm` load too."""
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(functools.partial(_rename_older_keys, name))
    return module


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        super().__init__()
        if not -weight.ndim <= dim < weight.ndim:
            raise IndexError(
                f"Dimension out of range (expected to be in range of [{-weight.ndim}, {weight.ndim - 1}] but got {dim})"
            )
        _norms.check_iterations(n_power_iterations)
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        matrix = _norms.as_matrix(weight.data, dim)
        if weight.ndim > 1:
            for name, vector in zip(("_u", "_v"), _norms.random_directions(matrix, eps), strict=True):
                self.register_buffer(name, vector)
            _norms.power_iterate(matrix, self._v, self._u, _FIRST_ITERATIONS, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = _norms.as_matrix(weight, self.dim)
        if self.training:
            _norms.power_iterate(matrix, self._v, self._u, self.n_power_iterations, self.eps)
        return weight / _norms.largest_singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Module:
    """Divide a tensor by its largest singular value, whose estimate improves at each read in training mode."""
    weight = _tensor_named(module, name)
    return register_parametrization(
        module, name, _SpectralNorm(weight, n_power_iterations, _norms.output_dim(module, dim), eps)
    )


_lazy.attach(globals())
