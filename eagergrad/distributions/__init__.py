"""Probability distributions, in the files that PyTorch has them in."""

from eagergrad import _lazy
from eagergrad.distributions.bernoulli import *
from eagergrad.distributions.beta import *
from eagergrad.distributions.binomial import *
from eagergrad.distributions.categorical import *
from eagergrad.distributions.cauchy import *
from eagergrad.distributions.chi2 import *
from eagergrad.distributions.dirichlet import *
from eagergrad.distributions.distribution import *
from eagergrad.distributions.exponential import *
from eagergrad.distributions.gamma import *
from eagergrad.distributions.gumbel import *
from eagergrad.distributions.half_normal import *
from eagergrad.distributions.independent import *
from eagergrad.distributions.kl import *
from eagergrad.distributions.laplace import *
from eagergrad.distributions.log_normal import *
from eagergrad.distributions.mixture_same_family import *
from eagergrad.distributions.multinomial import *
from eagergrad.distributions.multivariate_normal import *
from eagergrad.distributions.normal import *
from eagergrad.distributions.one_hot_categorical import *
from eagergrad.distributions.poisson import *
from eagergrad.distributions.studentT import *
from eagergrad.distributions.transformed_distribution import *
from eagergrad.distributions.transforms import *
from eagergrad.distributions.uniform import *

__getattr__ = _lazy.attribute_loader(__name__)
