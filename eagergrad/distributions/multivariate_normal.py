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


def _batch_mv(bmat: Tensor, bvec: Tensor) -> Tensor:
    return (bmat @ bvec.unsqueeze(-1)).squeeze(-1)


def _batch_mahalanobis(factor: Tensor, offset: Tensor) -> Tensor:
    """The squared Mahalanobis distance. Dims that only `offset` has become columns, so `factor` is not repeated."""
    extra = offset.ndim - (factor.ndim - 1)
    if extra <= 0:
        return _whitened(factor, offset.unsqueeze(-1)).square().sum((-2, -1))
    distances = _whitened(factor, offset.flatten(0, extra - 1).movedim(0, -1)).square().sum(-2)
    return distances.movedim(-1, 0).unflatten(0, offset.shape[:extra])


def _precision_to_scale_tril(P: Tensor) -> Tensor:
    """With both dims reversed, the precision's factor is that of the covariance, inverted."""
    identity = eagergrad.eye(P.shape[-1], dtype=P.dtype, device=P.device).expand(P.shape)
    return _whitened(eagergrad.linalg.cholesky(P.flip(-2, -1)).flip(-2, -1).mT, identity)


class _ByCovariance(_Parametric):
    """A distribution that is given a covariance, a precision or the covariance's Cholesky factor."""

    _MATRIX_CONSTRAINTS = {
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }

    @classmethod
    def _given_matrix(
        cls, covariance: Tensor | None, precision: Tensor | None, factor: Tensor | None, error: type = ValueError
    ) -> tuple[str, Tensor]:
        forms = zip(cls._MATRIX_CONSTRAINTS, (covariance, precision, factor), strict=True)
        given = [(name, matrix) for name, matrix in forms if matrix is not None]
        if len(given) != 1:
            raise error("Exactly one of covariance_matrix or precision_matrix or scale_tril may be specified.")
        ((name, matrix),) = given
        if matrix.ndim < 2:
            raise ValueError(f"{name} must be at least two-dimensional, with optional leading batch dimensions")
        return name, matrix

    def _factorise(self, name: str, matrix: Tensor) -> None:
        if name == "covariance_matrix":
            matrix = eagergrad.linalg.cholesky(matrix)
        elif name == "precision_matrix":
            matrix = _precision_to_scale_tril(matrix)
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


class MultivariateNormal(_ByCovariance):
    """A Gaussian over vectors, given by its covariance, its precision or the covariance's Cholesky factor."""

    arg_constraints: Any = {"loc": constraints.real_vector, **_ByCovariance._MATRIX_CONSTRAINTS}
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
        name, matrix = self._given_matrix(covariance_matrix, precision_matrix, scale_tril)
        batch_shape = eagergrad.broadcast_shapes(matrix.shape[:-2], loc.shape[:-1])
        self.loc = loc.expand(*batch_shape, -1)
        setattr(self, name, matrix.expand(*batch_shape, -1, -1))
        super().__init__(batch_shape, loc.shape[-1:], validate_args)
        self._factorise(name, matrix)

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
        distance = _batch_mahalanobis(factor, self._checked(value) - self.loc)
        return -0.5 * distance - _half_log_det(factor) - self._event_shape[0] * _LOG_ROOT_TAU

    def entropy(self) -> Tensor:
        entropy = _half_log_det(self._unbroadcasted_scale_tril) + self._event_shape[0] * (0.5 + _LOG_ROOT_TAU)
        return entropy.expand(self._batch_shape)
