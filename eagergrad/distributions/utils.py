"""Helpers for writing distributions."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable
from typing import Any

import eagergrad
from eagergrad import Tensor

__all__ = [
    "broadcast_all",
    "clamp_probs",
    "lazy_property",
    "logits_to_probs",
    "probs_to_logits",
    "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]

euler_constant = 0.5772156649015329


class lazy_property:
    """An attribute that is computed at its first use and then kept. It records history even under `no_grad`."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        self.wrapped = wrapped
        functools.update_wrapper(self, wrapped)  # type: ignore[arg-type]

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        with eagergrad.enable_grad():
            value = vars(instance)[self.wrapped.__name__] = self.wrapped(instance)
        return value


def _is_tensor_like(value: Any) -> bool:
    return isinstance(value, Tensor) or hasattr(type(value), "__torch_function__")


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the first tensor's dtype and device."""
    if not all(_is_tensor_like(each) or isinstance(each, numbers.Number) for each in values):
        raise ValueError(
            "Input arguments must all be instances of Number, torch.Tensor or objects implementing __torch_function__."
        )
    first = next((each for each in values if isinstance(each, Tensor)), None)
    dtype, device = (eagergrad.get_default_dtype(), None) if first is None else (first.dtype, first.device)
    tensors = [
        each if _is_tensor_like(each) else eagergrad.full((), each, dtype=dtype, device=device) for each in values
    ]
    return tuple(eagergrad.broadcast_tensors(*tensors))


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities one rounding error away from 0 and 1."""
    margin = eagergrad.finfo(probs.dtype).eps
    return probs.clamp(margin, 1 - margin)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """From log-odds if `is_binary`, and else from log-weights along the last dim."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The inverse of `logits_to_probs`, kept finite."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The elements on and below a diagonal of square matrices, row by row."""
    size = mat.shape[-1]
    if not -size <= diag < size:
        raise ValueError(f"diag ({diag}) provided is outside [{-size}, {size - 1}].")
    rows, columns = eagergrad.tril_indices(size, size, diag, device=mat.device)
    return mat[..., rows, columns]


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`, with zeros above the diagonal."""
    # Each diagonal above the main one is a place shorter; extended to a full triangle, they gain these corners.
    count = vec.shape[-1] + (diag * (diag + 1) if diag > 0 else 0)
    side = (math.isqrt(1 + 8 * count) - 1) // 2
    if side * (side + 1) != 2 * count:
        raise ValueError(
            f"The size of last dimension is {vec.shape[-1]} which cannot be expressed as "
            "the lower triangular part of a square D x D matrix."
        )
    size = side - diag
    rows, columns = eagergrad.tril_indices(size, size, diag, device=vec.device)
    matrix = vec.new_zeros((*vec.shape[:-1], size, size))
    matrix[..., rows, columns] = vec
    return matrix


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def _standard_normal(shape: Any, dtype: eagergrad.dtype, device: eagergrad.device) -> Tensor:
    return eagergrad.randn(shape, dtype=dtype, device=device)


def _uniform(shape: Any, like: Tensor) -> Tensor:
    return eagergrad.rand(shape, dtype=like.dtype, device=like.device)
