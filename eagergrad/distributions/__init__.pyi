# Written by `python -m eagergrad._stubs`. Do not edit.
"""Probability distributions, in the files that PyTorch has them in."""

from eagergrad import _lazy
from eagergrad.distributions import _kl_across_families, _kl_within_families
from eagergrad.distributions.bernoulli import *
from eagergrad.distributions.beta import *
from eagergrad.distributions.binomial import *
from eagergrad.distributions.categorical import *
from eagergrad.distributions.cauchy import *
from eagergrad.distributions.chi2 import *
from eagergrad.distributions.constraint_registry import biject_to, transform_to
from eagergrad.distributions.continuous_bernoulli import *
from eagergrad.distributions.dirichlet import *
from eagergrad.distributions.distribution import *
from eagergrad.distributions.exp_family import *
from eagergrad.distributions.exponential import *
from eagergrad.distributions.fishersnedecor import *
from eagergrad.distributions.gamma import *
from eagergrad.distributions.generalized_pareto import *
from eagergrad.distributions.geometric import *
from eagergrad.distributions.gumbel import *
from eagergrad.distributions.half_cauchy import *
from eagergrad.distributions.half_normal import *
from eagergrad.distributions.independent import *
from eagergrad.distributions.inverse_gamma import *
from eagergrad.distributions.kl import *
from eagergrad.distributions.kumaraswamy import *
from eagergrad.distributions.laplace import *
from eagergrad.distributions.lkj_cholesky import *
from eagergrad.distributions.log_normal import *
from eagergrad.distributions.logistic_normal import *
from eagergrad.distributions.lowrank_multivariate_normal import *
from eagergrad.distributions.mixture_same_family import *
from eagergrad.distributions.multinomial import *
from eagergrad.distributions.multivariate_normal import *
from eagergrad.distributions.negative_binomial import *
from eagergrad.distributions.normal import *
from eagergrad.distributions.one_hot_categorical import *
from eagergrad.distributions.pareto import *
from eagergrad.distributions.poisson import *
from eagergrad.distributions.relaxed_bernoulli import RelaxedBernoulli
from eagergrad.distributions.relaxed_categorical import RelaxedOneHotCategorical
from eagergrad.distributions.studentT import *
from eagergrad.distributions.transformed_distribution import *
from eagergrad.distributions.transforms import *
from eagergrad.distributions.uniform import *
from eagergrad.distributions.von_mises import *
from eagergrad.distributions.weibull import *
from eagergrad.distributions.wishart import *

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import (
        bernoulli, beta, binomial, categorical, cauchy, chi2, constraint_registry, constraints, continuous_bernoulli,
        dirichlet, distribution, exp_family, exponential, fishersnedecor, gamma, generalized_pareto, geometric, gumbel,
        half_cauchy, half_normal, independent, inverse_gamma, kl, kumaraswamy, laplace, lkj_cholesky, log_normal,
        logistic_normal, lowrank_multivariate_normal, mixture_same_family, multinomial, multivariate_normal,
        negative_binomial, normal, one_hot_categorical, pareto, poisson, relaxed_bernoulli, relaxed_categorical,
        studentT, transformed_distribution, transforms, uniform, utils, von_mises, weibull, wishart
    )

__all__ = [
    'AbsTransform', 'AffineTransform', 'Bernoulli', 'Beta', 'Binomial', 'CatTransform', 'Categorical', 'Cauchy', 'Chi2',
    'ComposeTransform', 'ContinuousBernoulli', 'CorrCholeskyTransform', 'CumulativeDistributionTransform', 'Dirichlet',
    'Distribution', 'ExpTransform', 'Exponential', 'ExponentialFamily', 'FisherSnedecor', 'Gamma', 'GeneralizedPareto',
    'Geometric', 'Gumbel', 'HalfCauchy', 'HalfNormal', 'Independent', 'IndependentTransform', 'InverseGamma',
    'Kumaraswamy', 'LKJCholesky', 'Laplace', 'LogNormal', 'LogisticNormal', 'LowRankMultivariateNormal',
    'LowerCholeskyTransform', 'MixtureSameFamily', 'Multinomial', 'MultivariateNormal', 'NegativeBinomial', 'Normal',
    'OneHotCategorical', 'OneHotCategoricalStraightThrough', 'Pareto', 'Poisson', 'PositiveDefiniteTransform',
    'PowerTransform', 'RelaxedBernoulli', 'RelaxedOneHotCategorical', 'ReshapeTransform', 'SigmoidTransform',
    'SoftmaxTransform', 'SoftplusTransform', 'StackTransform', 'StickBreakingTransform', 'StudentT', 'TanhTransform',
    'Transform', 'TransformedDistribution', 'Uniform', 'VonMises', 'Weibull', 'Wishart', '_kl_across_families',
    '_kl_within_families', 'bernoulli', 'beta', 'biject_to', 'binomial', 'categorical', 'cauchy', 'chi2',
    'constraint_registry', 'constraints', 'continuous_bernoulli', 'dirichlet', 'distribution', 'exp_family',
    'exponential', 'fishersnedecor', 'gamma', 'generalized_pareto', 'geometric', 'gumbel', 'half_cauchy', 'half_normal',
    'identity_transform', 'independent', 'inverse_gamma', 'kl', 'kl_divergence', 'kumaraswamy', 'laplace',
    'lkj_cholesky', 'log_normal', 'logistic_normal', 'lowrank_multivariate_normal', 'mixture_same_family',
    'multinomial', 'multivariate_normal', 'negative_binomial', 'normal', 'one_hot_categorical', 'pareto', 'poisson',
    'register_kl', 'relaxed_bernoulli', 'relaxed_categorical', 'studentT', 'transform_to', 'transformed_distribution',
    'transforms', 'uniform', 'utils', 'von_mises', 'weibull', 'wishart'
]
