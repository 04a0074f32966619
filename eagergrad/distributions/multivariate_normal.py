"""The `MultivariateNormal` distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.normal import _LOG_ROOT_TAU
from eagergrad.distributions.utils import _standard_normal, lazy_property

__all__ = ["MultivariateNormal"]


def _half_log_det(factor: Tensor) -> Tensor:
    return factor.diagonal(0, -2, -1).log().sum(-1)


def _whitened(factor: Tensor, columns: Tensor) -> Tensor:
    return eagergrad.linalg.solve_triangular(factor, columns, upper=False)


def _squared_distance(factor: Tensor, offset: Tensor) -> Tensor:
    """The squared Mahalanobis distance. Dims that only `offset` has become columns, so `factor` is not repeated."""
    extra = offset.ndim - (factor.ndim - 1)
    if extra <= 0:
        return _whitened(factor, offset.unsqueeze(-1)).square().sum((-2, -1))
    distances = _whitened(factor, offset.flatten(0, extra - 1).movedim(0, -1)).square().sum(-2)
    return distances.movedim(-1, 0).unflatten(0, offset.shape[:extra])


def _identity_like(matrix: Tensor) -> Tensor:
    return eagergrad.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device).expand(matrix.shape)


class MultivariateNormal(_Parametric):
    """A Gaussian over vectors, given by its covariance, its precision or the covariance's Cholesky factor."""

    arg_constraints: Any = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if loc.ndim < 1:
            raise ValueError("loc must be at least one-dimensional.")
        forms = {"covariance_matrix": covariance_matrix, "precision_matrix": precision_matrix, "scale_tril": scale_tril}
        given = [(name, matrix) for name, matrix in forms.items() if matrix is not None]
        if len(given) != 1:
            raise ValueError("Exactly one of covariance_matrix or precision_matrix or scale_tril may be specified.")
        ((name, matrix),) = given
        if matrix.ndim < 2:
            raise ValueError(f"{name} must be at least two-dimensional, with optional leading batch dimensions")
        batch_shape = eagergrad.broadcast_shapes(matrix.shape[:-2], loc.shape[:-1])
        self.loc, vars(self)[name] = loc.expand(*batch_shape, -1), matrix.expand(*batch_shape, -1, -1)
        super().__init__(batch_shape, loc.shape[-1:], validate_args)
        if covariance_matrix is not None:
            matrix = eagergrad.linalg.cholesky(matrix)
        elif precision_matrix is not None:  # with both dims reversed, its factor is that of the covariance, inverted
            matrix = _whitened(eagergrad.linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT, _identity_like(matrix))
        self._unbroadcasted_scale_tril = matrix

    def _for_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self._batch_shape, -1, -1)

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._for_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._for_batch(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        return self._for_batch(eagergrad.cholesky_inverse(self._unbroadcasted_scale_tril))

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._unbroadcasted_scale_tril.square().sum(-1).expand(self._extended_shape())

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = _standard_normal((*self._extended_shape(sample_shape), 1), self.loc.dtype, self.loc.device)
        return self.loc + (self._unbroadcasted_scale_tril @ noise).squeeze(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        factor = self._unbroadcasted_scale_tril
        distance = _squared_distance(factor, self._checked(value) - self.loc)
        return -0.5 * distance - _half_log_det(factor) - self._event_shape[0] * _LOG_ROOT_TAU

    def entropy(self) -> Tensor:
        entropy = _half_log_det(self._unbroadcasted_scale_tril) + self._event_shape[0] * (0.5 + _LOG_ROOT_TAU)
        return entropy.expand(self._batch_shape)
