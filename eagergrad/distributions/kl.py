"""The Kullback-Leibler divergence, by a rule for each pair of classes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions.bernoulli import Bernoulli
from eagergrad.distributions.beta import Beta
from eagergrad.distributions.categorical import Categorical
from eagergrad.distributions.cauchy import Cauchy
from eagergrad.distributions.dirichlet import Dirichlet
from eagergrad.distributions.distribution import Distribution
from eagergrad.distributions.exponential import Exponential
from eagergrad.distributions.gamma import Gamma
from eagergrad.distributions.half_normal import HalfNormal
from eagergrad.distributions.independent import Independent
from eagergrad.distributions.laplace import Laplace
from eagergrad.distributions.multivariate_normal import MultivariateNormal, _half_log_det, _squared_distance, _whitened
from eagergrad.distributions.normal import Normal
from eagergrad.distributions.one_hot_categorical import OneHotCategorical
from eagergrad.distributions.poisson import Poisson
from eagergrad.distributions.transformed_distribution import TransformedDistribution
from eagergrad.distributions.uniform import Uniform
from eagergrad.distributions.utils import _sum_rightmost
from eagergrad.nn import functional as F

__all__ = ["kl_divergence", "register_kl"]

_Divergence = Callable[[Any, Any], Tensor]
_rules: dict[tuple[type, type], _Divergence] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Divergence], _Divergence]:
    """A decorator that makes a function the `kl_divergence` of these classes and their subclasses."""
    for cls in (type_p, type_q):
        if not isinstance(cls, type) or not issubclass(cls, Distribution):
            raise TypeError(f"Expected a Distribution subclass but got {cls}")

    def register(rule: _Divergence) -> _Divergence:
        _rules[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p || q), by the rule for the most specific class of `p`, and then of `q`."""
    for classes in itertools.product(type(p).__mro__, type(q).__mro__):
        if classes in _rules:
            return _rules[classes](p, q)
    raise NotImplementedError(
        f"No KL(p || q) is implemented for p type {type(p).__name__} and q type {type(q).__name__}. "
        "Add one with register_kl."
    )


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


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(
            "KL-divergence between two Multivariate Normals with different event shapes cannot be computed"
        )
    p_factor, q_factor = p._unbroadcasted_scale_tril, q._unbroadcasted_scale_tril
    p_factor_each, q_factor_each = eagergrad.broadcast_tensors(p_factor, q_factor)
    trace = _whitened(q_factor_each, p_factor_each).square().sum((-2, -1))
    distance = _squared_distance(q_factor, p.loc - q.loc)
    return 0.5 * (trace + distance - p.event_shape[0]) + _half_log_det(q_factor) - _half_log_det(p_factor)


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
