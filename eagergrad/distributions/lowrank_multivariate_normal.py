"""The `LowRankMultivariateNormal` distribution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.distribution import _Parametric
from eagergrad.distributions.multivariate_normal import _batch_mahalanobis, _batch_mv, _half_log_det, _whitened
from eagergrad.distributions.normal import _LOG_ROOT_TAU
from eagergrad.distributions.utils import _standard_normal, lazy_property

__all__ = ["LowRankMultivariateNormal"]


def _batch_capacitance_tril(W: Tensor, D: Tensor) -> Tensor:
    """The Cholesky factor of `I + W.T @ inv(D) @ W`, the small matrix in Woodbury's identity."""
    identity = eagergrad.eye(W.shape[-1], dtype=W.dtype, device=W.device)
    return eagergrad.linalg.cholesky(identity + W.mT @ (W / D.unsqueeze(-1)))


def _batch_lowrank_logdet(W: Tensor, D: Tensor, capacitance_tril: Tensor) -> Tensor:
    return D.log().sum(-1) + 2 * _half_log_det(capacitance_tril)


def _batch_lowrank_mahalanobis(W: Tensor, D: Tensor, x: Tensor, capacitance_tril: Tensor) -> Tensor:
    scaled = x / D
    return (x * scaled).sum(-1) - _batch_mahalanobis(capacitance_tril, _batch_mv(W.mT, scaled))


class LowRankMultivariateNormal(_Parametric):
    """A Gaussian with covariance `cov_factor @ cov_factor.T + diag(cov_diag)`, which `log_prob` never forms."""

    arg_constraints: Any = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    support = constraints.real_vector
    has_rsample = True

    def __init__(self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None) -> None:
        if loc.ndim < 1:
            raise ValueError("loc must be at least one-dimensional.")
        if cov_factor.ndim < 2:
            raise ValueError("cov_factor must be at least two-dimensional, with optional leading batch dimensions")
        if cov_factor.shape[-2] != loc.shape[-1]:
            raise ValueError(f"cov_factor must be a batch of matrices with shape {loc.shape[-1]} x m")
        if cov_diag.shape[-1:] != loc.shape[-1:]:
            raise ValueError(f"cov_diag must be a batch of vectors with shape {loc.shape[-1:]}")
        try:
            shape = eagergrad.broadcast_shapes(loc.shape, cov_factor.shape[:-1], cov_diag.shape)
        except RuntimeError as error:
            raise ValueError(
                f"Incompatible batch shapes: loc {loc.shape}, cov_factor {cov_factor.shape}, cov_diag {cov_diag.shape}"
            ) from error
        self.loc, self.cov_diag = loc.expand(shape), cov_diag.expand(shape)
        self.cov_factor = cov_factor.expand(*shape, -1)
        self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag = cov_factor, cov_diag
        super().__init__(shape[:-1], shape[-1:], validate_args)
        self._capacitance_tril = _batch_capacitance_tril(cov_factor, cov_diag)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return (self._unbroadcasted_cov_factor.square().sum(-1) + self._unbroadcasted_cov_diag).expand(self.loc.shape)

    @lazy_property
    def scale_tril(self) -> Tensor:
        # Scaled by the diagonal, the matrix has no eigenvalue below one, so that its factorisation is stable.
        roots = self._unbroadcasted_cov_diag.sqrt().unsqueeze(-1)
        scaled = self._unbroadcasted_cov_factor / roots
        identity = eagergrad.eye(self._event_shape[0], dtype=scaled.dtype, device=scaled.device)
        return (roots * eagergrad.linalg.cholesky(identity + scaled @ scaled.mT)).expand(*self.loc.shape, -1)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        factor = self._unbroadcasted_cov_factor
        return (factor @ factor.mT + self._unbroadcasted_cov_diag.diag_embed()).expand(*self.loc.shape, -1)

    def _precision_correction(self) -> Tensor:
        """The wide matrix `A` for which the precision is `diag(1 / cov_diag) - A.T @ A`."""
        scaled = self._unbroadcasted_cov_factor / self._unbroadcasted_cov_diag.unsqueeze(-1)
        return _whitened(self._capacitance_tril, scaled.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        correction = self._precision_correction()
        precision = self._unbroadcasted_cov_diag.reciprocal().diag_embed() - correction.mT @ correction
        return precision.expand(*self.loc.shape, -1)

    def _log_det(self) -> Tensor:
        return _batch_lowrank_logdet(
            self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag, self._capacitance_tril
        )

    def _squared_distance(self, offset: Tensor) -> Tensor:
        factor, diagonal = self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag
        return _batch_lowrank_mahalanobis(factor, diagonal, offset, self._capacitance_tril)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shape, factor = self._extended_shape(sample_shape), self._unbroadcasted_cov_factor
        shared = _standard_normal((*shape[:-1], factor.shape[-1]), self.loc.dtype, self.loc.device)
        own = _standard_normal(shape, self.loc.dtype, self.loc.device)
        return self.loc + _batch_mv(factor, shared) + self._unbroadcasted_cov_diag.sqrt() * own

    def log_prob(self, value: Tensor) -> Tensor:
        distance = self._squared_distance(self._checked(value) - self.loc)
        return -0.5 * (distance + self._log_det()) - self._event_shape[0] * _LOG_ROOT_TAU

    def entropy(self) -> Tensor:
        return (0.5 * self._log_det() + self._event_shape[0] * (0.5 + _LOG_ROOT_TAU)).expand(self._batch_shape)
