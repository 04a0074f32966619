"""Transforms of whole vectors and matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Size, Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.transforms._base import Transform, _Fixed, _require_dims
from eagergrad.distributions.transforms._elementwise import TanhTransform, _clipped_sigmoid
from eagergrad.distributions.utils import tril_matrix_to_vec, vec_to_tril_matrix
from eagergrad.nn import functional as F

_REAL_MATRIX = constraints.independent(constraints.real, 2)


def _with_tail(shape: Sequence[int], old: Size, new: Size) -> Any:
    _require_dims(shape, len(old))
    kept = len(shape) - len(old)
    if tuple(shape[kept:]) != old:
        raise ValueError(f"Shape mismatch: expected {old} but got {shape[kept:]}")
    return Size((*shape[:kept], *new))


class ReshapeTransform(Transform):
    """Reshapes the last dims from `in_shape` to `out_shape`."""

    bijective = True

    def __init__(self, in_shape: Sequence[int], out_shape: Sequence[int], cache_size: int = 0) -> None:
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError("in_shape, out_shape have different numbers of elements")
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)

    @constraints.dependent_property
    def domain(self) -> constraints.Constraint:
        return constraints.independent(constraints.real, len(self.in_shape))

    @constraints.dependent_property
    def codomain(self) -> constraints.Constraint:
        return constraints.independent(constraints.real, len(self.out_shape))

    def _rebuilt(self, cache_size: int) -> Transform:
        return ReshapeTransform(self.in_shape, self.out_shape, cache_size)

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape((*x.shape[: x.ndim - len(self.in_shape)], *self.out_shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape((*y.shape[: y.ndim - len(self.out_shape)], *self.in_shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(x.shape[: x.ndim - len(self.in_shape)])

    def forward_shape(self, shape: Sequence[int]) -> Any:
        return _with_tail(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Sequence[int]) -> Any:
        return _with_tail(shape, self.out_shape, self.in_shape)


class SoftmaxTransform(_Fixed):
    """Softmax over the last dim. It is not a bijection, but suits optimisation."""

    domain, codomain = constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: Sequence[int]) -> Any:
        _require_dims(shape, 1)
        return shape

    inverse_shape = forward_shape


def _log_pieces_left(like: Tensor) -> Tensor:
    """What to take from each log-odds so that zeros break the stick evenly."""
    return eagergrad.arange(like.shape[-1], 0, -1, dtype=like.dtype, device=like.device).log()


class StickBreakingTransform(_Fixed):
    """A bijection to a simplex with one more element. Each input gives the share of the rest that its piece takes."""

    bijective, domain, codomain = True, constraints.real_vector, constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        shares = _clipped_sigmoid(x - _log_pieces_left(x))
        return F.pad(shares, (0, 1), value=1) * F.pad((1 - shares).cumprod(-1), (1, 0), value=1)

    def _inverse(self, y: Tensor) -> Tensor:
        pieces = y[..., :-1]
        rests = (1 - pieces.cumsum(-1)).clamp(min=eagergrad.finfo(y.dtype).tiny)
        return pieces.log() - rests.log() + _log_pieces_left(pieces)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (y[..., :-1].log() + F.logsigmoid(_log_pieces_left(x) - x)).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Any:
        _require_dims(shape, 1)
        return Size((*shape[:-1], shape[-1] + 1))

    def inverse_shape(self, shape: Sequence[int]) -> Any:
        _require_dims(shape, 1)
        return Size((*shape[:-1], shape[-1] - 1))


def _room_in_row(factor: Tensor) -> Tensor:
    """For each element below the diagonal, how much of its row's unit squared length those before it leave."""
    return tril_matrix_to_vec(1 - F.pad(factor[..., :-1].square().cumsum(-1), (1, 0)), -1)


class CorrCholeskyTransform(_Fixed):
    """A bijection from `D * (D - 1) / 2` numbers to the Cholesky factor of a `D` by `D` correlation matrix."""

    bijective, domain, codomain = True, constraints.real_vector, constraints.corr_cholesky

    def _call(self, x: Tensor) -> Tensor:
        limit = 1 - eagergrad.finfo(x.dtype).eps
        partial = vec_to_tril_matrix(x.tanh().clamp(-limit, limit), -1)  # the partial correlations
        lengths_left = F.pad((1 - partial[..., :-1].square()).sqrt().cumprod(-1), (1, 0), value=1)
        return (partial + eagergrad.eye(partial.shape[-1], dtype=x.dtype, device=x.device)) * lengths_left

    def _inverse(self, y: Tensor) -> Tensor:
        return (tril_matrix_to_vec(y, -1) * _room_in_row(y).rsqrt()).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor, intermediates: None = None) -> Tensor:
        return (TanhTransform().log_abs_det_jacobian(x, y) + 0.5 * _room_in_row(y).log()).sum(-1)

    def forward_shape(self, shape: Sequence[int]) -> Any:
        _require_dims(shape, 1)
        size = (1 + math.isqrt(1 + 8 * shape[-1])) // 2
        if math.comb(size, 2) != shape[-1]:
            raise ValueError("Input is not a flattened lower-diagonal number")
        return Size((*shape[:-1], size, size))

    def inverse_shape(self, shape: Sequence[int]) -> Any:
        _require_dims(shape, 2)
        if shape[-2] != shape[-1]:
            raise ValueError("Input is not square")
        return Size((*shape[:-2], math.comb(shape[-1], 2)))


class LowerCholeskyTransform(_Fixed):
    """Keeps a matrix's lower triangle, and exponentiates its diagonal."""

    domain, codomain = _REAL_MATRIX, constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(_Fixed):
    """The matrix whose Cholesky factor `LowerCholeskyTransform` gives."""

    domain, codomain = _REAL_MATRIX, constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(eagergrad.linalg.cholesky(y))
