"""The arithmetic of weight and spectral normalisation, which each come as a hook and as a parametrisation."""

from __future__ import annotations

from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn.parameter import is_lazy


def norm_of_slices(weight: Tensor, dim: int) -> Tensor:
    """The norm of each slice along `dim`, shaped to broadcast. A `dim` of -1 means the whole tensor, as in PyTorch."""
    if dim == -1:
        return eagergrad.linalg.vector_norm(weight)
    weight.size(dim)  # refuses a dim that is out of range
    kept = dim % weight.ndim
    others = [each for each in range(weight.ndim) if each != kept]
    return eagergrad.linalg.vector_norm(weight, dim=others, keepdim=True) if others else weight.abs()


def with_length(length: Tensor, direction: Tensor, dim: int) -> Tensor:
    return direction * (length / norm_of_slices(direction, dim))


def output_dim(module: Any, dim: int | None) -> int:
    return int(getattr(module, "transposed", False) is True) if dim is None else dim


def check_iterations(count: int) -> None:
    if count <= 0:
        raise ValueError(f"Expected n_power_iterations to be positive, but got n_power_iterations={count}")


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    """First guesses at the left and right singular vectors."""
    return [F.normalize(matrix.new_empty(size).normal_(), dim=0, eps=eps) for size in matrix.shape]


@eagergrad.no_grad()
def power_iterate(matrix: Tensor, start: Tensor, other: Tensor, count: int, eps: float) -> None:
    """Move `other` and then `start` towards the leading left and right singular vectors, in place."""
    for _ in range(count):
        other.copy_(F.normalize(matrix @ start, dim=0, eps=eps))
        start.copy_(F.normalize(matrix.mH @ other, dim=0, eps=eps))


def largest_singular_value(matrix: Tensor, left: Tensor, right: Tensor) -> Tensor:
    # The copies let a later forward pass, such as a GAN's second, update the vectors before this one's backward.
    return eagergrad.vdot(left.clone(), matrix @ right.clone())


def pop_hook(module: Any, kind: type, name: str, label: str) -> Any:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, kind) and vars(hook)["name"] == name:
            return module._forward_pre_hooks.pop(key)
    raise ValueError(f"{label} of '{name}' not found in {module}")


def made_parameter(module: Any, name: str, label: str) -> Tensor:
    if is_lazy(weight := module.get_parameter(name)):
        raise ValueError(f"The module passed to `{label}` can't have uninitialized parameters. Call it once first.")
    return weight


def check_no_hook(module: Any, kind: type, name: str, label: str) -> None:
    if any(isinstance(hook, kind) and vars(hook)["name"] == name for hook in module._forward_pre_hooks.values()):
        raise RuntimeError(f"Cannot register two {label} hooks on the same parameter {name}")
