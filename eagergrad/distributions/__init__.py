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

__all__ = [name for name, value in dict(globals()).items() if callable(value) and not name.startswith("_")]
_lazy.attach(globals())
