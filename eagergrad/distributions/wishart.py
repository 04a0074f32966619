"""The `Wishart` distribution."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions._log_gamma import log_gamma_noise
from eagergrad.distributions.exp_family import ExponentialFamily
from eagergrad.distributions.multivariate_normal import _ByCovariance, _half_log_det
from eagergrad.distributions.utils import _standard_normal

__all__ = ["Wishart"]


def _bartlett_factor(half_df: Tensor) -> Tensor:
    """Lower triangles with standard Gaussians below the diagonal, and chi draws on it."""
    squares = (2 * log_gamma_noise(half_df).exp()).clamp(min=eagergrad.finfo(half_df.dtype).eps)
    noise = _standard_normal((*half_df.shape, half_df.shape[-1]), half_df.dtype, half_df.device)
    return noise.tril(-1) + squares.sqrt().diag_embed()


class Wishart(_ByCovariance, ExponentialFamily):
    """The scatter matrix of `df` centred Gaussian vectors with this covariance."""

    support = constraints.positive_definite
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(
        self,
        df: Tensor | float,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = self._given_matrix(covariance_matrix, precision_matrix, scale_tril, AssertionError)
        df, size = df if isinstance(df, Tensor) else matrix.new_full((), df), matrix.shape[-1]
        if (df <= size - 1).any():
            raise ValueError(f"Value of df={df} expected to be greater than ndim - 1 = {size - 1}.")
        if (df < size).any():
            warnings.warn(
                "Low df values detected. Singular samples are highly likely to occur for ndim - 1 < df < ndim.",
                stacklevel=2,
            )
        batch_shape = eagergrad.broadcast_shapes(matrix.shape[:-2], df.shape)
        self.df = df.expand(batch_shape)
        setattr(self, name, matrix.expand(*batch_shape, -1, -1))
        super().__init__(batch_shape, matrix.shape[-2:], validate_args)
        self._factorise(name, matrix)

    @property
    def arg_constraints(self) -> Any:
        return self._MATRIX_CONSTRAINTS | {"df": constraints.greater_than(self._event_shape[-1] - 1)}

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        excess = self.df - self._event_shape[-1] - 1
        return excess.masked_fill(excess <= 0, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        diagonal = self.covariance_matrix.diagonal(0, -2, -1)
        return self.df[..., None, None] * (self.covariance_matrix**2 + diagonal.unsqueeze(-1) * diagonal.unsqueeze(-2))

    def _half_df_by_row(self) -> Tensor:
        rows = eagergrad.arange(self._event_shape[-1], device=self.df.device)
        return (self.df.unsqueeze(-1) - rows).to(self._unbroadcasted_scale_tril.dtype) / 2

    def _bartlett_sampling(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = _bartlett_factor(self._half_df_by_row().expand(self._extended_shape(sample_shape)[:-1]))
        factor = self._unbroadcasted_scale_tril @ noise
        return factor @ factor.mT

    def rsample(self, sample_shape: Sequence[int] = (), max_try_correction: int | None = None) -> Tensor:
        """Draws that rounding made singular are replaced, up to `max_try_correction` times (10 by default)."""
        draws = self._bartlett_sampling(sample_shape)
        for attempt in range(10 if max_try_correction is None else max_try_correction):
            is_regular = self.support.check(draws.detach())
            if is_regular.all():
                break
            if attempt == 0:
                warnings.warn("Singular sample detected.", stacklevel=2)
            draws = eagergrad.where(is_regular[..., None, None], draws, self._bartlett_sampling(sample_shape))
        return draws

    def _log_det_of_twice_scale(self) -> Tensor:
        return 2 * _half_log_det(self._unbroadcasted_scale_tril) + self._event_shape[-1] * math.log(2)

    def _log_constant(self) -> Tensor:
        return self.df / 2 * self._log_det_of_twice_scale() + (self.df / 2).mvlgamma(self._event_shape[-1])

    def log_prob(self, value: Tensor) -> Tensor:
        log_det = eagergrad.linalg.slogdet(self._checked(value))[1]
        trace = eagergrad.cholesky_solve(value, self._unbroadcasted_scale_tril).diagonal(0, -2, -1).sum(-1)
        return ((self.df - self._event_shape[-1] - 1) * log_det - trace) / 2 - self._log_constant()

    def entropy(self) -> Tensor:
        size = self._event_shape[-1]
        mean_log_det = self._half_df_by_row().digamma().sum(-1) + self._log_det_of_twice_scale()
        return self._log_constant() + (self.df * size - (self.df - size - 1) * mean_log_det) / 2

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return -self.precision_matrix / 2, (self.df - self._event_shape[-1] - 1) / 2

    def _log_normalizer(self, matrix: Tensor, power: Tensor) -> Tensor:
        half_df = power + (self._event_shape[-1] + 1) / 2
        return half_df.mvlgamma(self._event_shape[-1]) - half_df * eagergrad.linalg.slogdet(-matrix)[1]
