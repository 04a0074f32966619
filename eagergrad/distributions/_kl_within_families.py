"""The divergences between two distributions of one family."""

from __future__ import annotations

import math
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions.bernoulli import Bernoulli
from eagergrad.distributions.beta import Beta
from eagergrad.distributions.binomial import Binomial
from eagergrad.distributions.categorical import Categorical
from eagergrad.distributions.cauchy import Cauchy
from eagergrad.distributions.dirichlet import Dirichlet
from eagergrad.distributions.exp_family import ExponentialFamily
from eagergrad.distributions.exponential import Exponential
from eagergrad.distributions.gamma import Gamma
from eagergrad.distributions.geometric import Geometric
from eagergrad.distributions.half_normal import HalfNormal
from eagergrad.distributions.independent import Independent
from eagergrad.distributions.kl import kl_divergence, register_kl
from eagergrad.distributions.laplace import Laplace
from eagergrad.distributions.lowrank_multivariate_normal import LowRankMultivariateNormal
from eagergrad.distributions.multivariate_normal import MultivariateNormal, _batch_mahalanobis, _half_log_det, _whitened
from eagergrad.distributions.normal import Normal
from eagergrad.distributions.one_hot_categorical import OneHotCategorical
from eagergrad.distributions.pareto import Pareto
from eagergrad.distributions.poisson import Poisson
from eagergrad.distributions.transformed_distribution import TransformedDistribution
from eagergrad.distributions.uniform import Uniform
from eagergrad.distributions.utils import _sum_rightmost
from eagergrad.nn import functional as F


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = p.scale / q.scale
    return 0.5 * (ratio**2 + ((p.loc - q.loc) / q.scale) ** 2 - 1) - ratio.log()


def _weighted_gap(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """`p * log(p / q)`, with its limits where either is zero."""
    return (p * log_ratio).masked_fill(q == 0, math.inf).masked_fill(p == 0, 0)


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    ones = _weighted_gap(p.probs, q.probs, F.logsigmoid(p.logits) - F.logsigmoid(q.logits))
    return ones + _weighted_gap(1 - p.probs, 1 - q.probs, F.logsigmoid(-p.logits) - F.logsigmoid(-q.logits))


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _weighted_gap(p.probs, q.probs, p.logits - q.logits).sum(-1)


def _covariance_columns(p: Any) -> Tensor:
    """A matrix whose product with its own transpose is the covariance."""
    if isinstance(p, MultivariateNormal):
        return p._unbroadcasted_scale_tril
    return _side_by_side(p._unbroadcasted_cov_factor, p._unbroadcasted_cov_diag.sqrt().diag_embed())


def _side_by_side(left: Tensor, right: Tensor) -> Tensor:
    shape = eagergrad.broadcast_shapes(left.shape[:-1], right.shape[:-1])
    return eagergrad.cat([left.expand(*shape, -1), right.expand(*shape, -1)], -1)


def _projected_variance(p: Any, rows: Tensor) -> Tensor:
    """The trace of `rows @ covariance @ rows.T`. A low-rank covariance is not formed."""
    if isinstance(p, MultivariateNormal):
        return (rows @ p._unbroadcasted_scale_tril).square().sum((-2, -1))
    shared = (rows @ p._unbroadcasted_cov_factor).square().sum((-2, -1))
    return shared + (rows.square().sum(-2) * p._unbroadcasted_cov_diag).sum(-1)


@register_kl(MultivariateNormal, MultivariateNormal)
@register_kl(MultivariateNormal, LowRankMultivariateNormal)
@register_kl(LowRankMultivariateNormal, MultivariateNormal)
@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
def _multivariate_normal(p: Any, q: Any) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(
            "KL-divergence between two Multivariate Normals with different event shapes cannot be computed"
        )
    if isinstance(q, MultivariateNormal):
        trace = _whitened(q._unbroadcasted_scale_tril, _covariance_columns(p)).square().sum((-2, -1))
        distance = _batch_mahalanobis(q._unbroadcasted_scale_tril, p.loc - q.loc)
    else:
        trace = (p.variance / q._unbroadcasted_cov_diag).sum(-1) - _projected_variance(p, q._precision_correction())
        distance = q._squared_distance(p.loc - q.loc)
    return 0.5 * (trace + distance - p.event_shape[0] + _log_det(q) - _log_det(p))


def _log_det(p: Any) -> Tensor:
    return 2 * _half_log_det(p._unbroadcasted_scale_tril) if isinstance(p, MultivariateNormal) else p._log_det()


@register_kl(Uniform, Uniform)
def _uniforms(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((q.low > p.low) | (q.high < p.high), math.inf)


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - 1 - ratio.log()


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    distance = (p.loc - q.loc).abs()
    return (distance + p.scale * (-distance / p.scale).exp()) / q.scale - (p.scale / q.scale).log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale + q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale)).log()


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b = p.concentration, q.concentration
    return (a - b) * a.digamma() - a.lgamma() + b.lgamma() + b * (p.rate / q.rate).log() + a * (q.rate / p.rate - 1)


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    return q._log_beta() - p._log_beta() + ((p.concentration - q.concentration) * p._mean_log()).sum(-1)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return p.rate * (p.rate.log() - q.rate.log()) + q.rate - p.rate


@register_kl(HalfNormal, HalfNormal)
def _half_normal(p: HalfNormal, q: HalfNormal) -> Tensor:
    return _normal(p.base_dist, q.base_dist)


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("No KL(p || q) is implemented for different reinterpreted_batch_ndims")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError("No KL(p || q) is implemented for different transforms or event shapes")
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError("KL between Binomials where q.total_count > p.total_count is not implemented")
    per_trial = p.probs * (p.logits - q.logits) + (-p.probs).log1p() - (-q.probs).log1p()
    return (p.total_count * per_trial).masked_fill(p.total_count > q.total_count, math.inf)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return -p.entropy() - (-q.probs).log1p() / p.probs - q.logits


@register_kl(Pareto, Pareto)
def _pareto(p: Pareto, q: Pareto) -> Tensor:
    ratio = q.alpha / p.alpha
    return (q.alpha * (p.scale / q.scale).log() + ratio - 1 - ratio.log()).masked_fill(p.scale < q.scale, math.inf)


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise NotImplementedError(
            "The cross KL-divergence between different exponential families is not a Bregman divergence"
        )
    return q._log_normalizer(*q._natural_params) - p._tangent_at(q._natural_params)
