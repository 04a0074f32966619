"""The divergences that are p's entropy plus the mean of q's log-density under p, negated."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributions import constraints
from eagergrad.distributions.bernoulli import Bernoulli
from eagergrad.distributions.beta import Beta
from eagergrad.distributions.binomial import Binomial
from eagergrad.distributions.continuous_bernoulli import ContinuousBernoulli
from eagergrad.distributions.exponential import Exponential
from eagergrad.distributions.gamma import Gamma
from eagergrad.distributions.gumbel import Gumbel
from eagergrad.distributions.kl import register_kl
from eagergrad.distributions.laplace import Laplace
from eagergrad.distributions.normal import _LOG_ROOT_TAU, Normal
from eagergrad.distributions.pareto import Pareto
from eagergrad.distributions.poisson import Poisson
from eagergrad.distributions.uniform import Uniform


def _mean_decay(p: Any, rate: Tensor, start: Tensor) -> Tensor:
    """The mean of `exp(-rate * (x - start))` under `p`."""
    if isinstance(p, Normal):
        return (rate * (start - p.loc) + (rate * p.scale) ** 2 / 2).exp()
    if isinstance(p, Gumbel):
        return (rate * (start - p.loc) + (1 + rate * p.scale).lgamma()).exp()
    if isinstance(p, Uniform):
        return ((rate * (start - p.low)).exp() - (rate * (start - p.high)).exp()) / (rate * (p.high - p.low))
    shape = p.concentration if isinstance(p, Gamma) else 1
    return (rate * start - shape * (rate / p.rate).log1p()).exp()


def _under_normal(p: Any, q: Normal) -> Tensor:
    return -(p.variance + (p.mean - q.loc) ** 2) / (2 * q.variance) - q.scale.log() - _LOG_ROOT_TAU


def _under_exponential(p: Any, q: Exponential) -> Tensor:
    return q.rate.log() - q.rate * p.mean


def _under_gamma(p: Any, q: Gamma) -> Tensor:
    return (q.concentration - 1) * p._mean_log() - q.rate * p.mean - q._log_normalizer(*q._natural_params)


def _under_gumbel(p: Any, q: Gumbel) -> Tensor:
    return (q.loc - p.mean) / q.scale - _mean_decay(p, 1 / q.scale, q.loc) - q.scale.log()


def _under_uniform(p: Any, q: Uniform) -> Tensor:
    return -q.entropy()


def _under_continuous_bernoulli(p: Any, q: ContinuousBernoulli) -> Tensor:
    return p.mean * q.logits + (-q.probs).log1p() + q._log_constant(q.probs)


def _under_beta(p: Uniform, q: Beta) -> Tensor:
    mirrored = Uniform(1 - p.high, 1 - p.low, validate_args=False)
    logs = (q.concentration1 - 1) * p._mean_log() + (q.concentration0 - 1) * mirrored._mean_log()
    return logs - q._dirichlet._log_beta()


def _under_pareto(p: Uniform, q: Pareto) -> Tensor:
    return q.alpha.log() + q.alpha * q.scale.log() - (q.alpha + 1) * p._mean_log()


def _under_laplace(p: Normal, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    mean_distance = p.scale * math.sqrt(2) * ((-(gap**2)).exp() / math.sqrt(math.pi) + gap * gap.erf())
    return -mean_distance / q.scale - (2 * q.scale).log()


def _under_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return p.probs * q.rate.log() - q.rate


def _ends(distribution: Any) -> tuple[Any, Any]:
    support = constraints.unit_interval if isinstance(distribution, Bernoulli) else distribution.support
    return getattr(support, "lower_bound", -math.inf), getattr(support, "upper_bound", math.inf)


def _divergence(mean_log_density: Callable[[Any, Any], Tensor], p: Any, q: Any) -> Tensor:
    result = -p.entropy() - mean_log_density(p, q)
    (low, high), (least, most) = _ends(p), _ends(q)
    escapes = (low < least) | (high > most)
    return result.masked_fill(escapes, math.inf) if isinstance(escapes, Tensor) else result


def _infinite(p: Any, q: Any) -> Tensor:
    return p.mean.new_full(eagergrad.broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)


_WHOLE_LINE, _HALF_LINE = (Gumbel, Laplace, Normal), (Exponential, Gamma, Pareto)

# For each class of q: the mean of its log-density under p, the classes of p for which that is known, and those that
# always have mass outside q's support.
_TABLE: dict[type, tuple[Any, tuple[type, ...], tuple[type, ...]]] = {
    Bernoulli: (None, (), (Poisson,)),
    Beta: (_under_beta, (Uniform,), _WHOLE_LINE + _HALF_LINE),
    Binomial: (None, (), (Poisson,)),
    ContinuousBernoulli: (_under_continuous_bernoulli, (Beta, ContinuousBernoulli, Uniform), _WHOLE_LINE + _HALF_LINE),
    Exponential: (_under_exponential, (Beta, ContinuousBernoulli, Gamma, Pareto, Uniform), _WHOLE_LINE),
    Gamma: (_under_gamma, (Beta, Exponential, Pareto, Uniform), _WHOLE_LINE),
    Gumbel: (_under_gumbel, (Exponential, Gamma, Gumbel, Normal, Uniform), ()),
    Laplace: (_under_laplace, (Normal,), ()),
    Normal: (_under_normal, (Beta, ContinuousBernoulli, Gumbel, Laplace, Uniform, *_HALF_LINE), ()),
    Pareto: (_under_pareto, (Uniform,), (Beta, ContinuousBernoulli, Exponential, Gamma, *_WHOLE_LINE)),
    Poisson: (_under_poisson, (Bernoulli,), ()),
    Uniform: (_under_uniform, (Beta, ContinuousBernoulli), _WHOLE_LINE + _HALF_LINE),
}

for _type_q, (_mean_log_density, _known, _escaping) in _TABLE.items():
    for _type_p in _known:
        register_kl(_type_p, _type_q)(functools.partial(_divergence, _mean_log_density))
    for _type_p in _escaping:
        register_kl(_type_p, _type_q)(_infinite)
