"""Special functions."""

from eagergrad import _lazy
from eagergrad._ops.nn.softmax import log_softmax, softmax
from eagergrad._ops.pointwise.airy import airy_ai
from eagergrad._ops.pointwise.bessel import (
    bessel_j0,
    bessel_j1,
    bessel_y0,
    bessel_y1,
    i0,
    i0e,
    i1,
    i1e,
    modified_bessel_i0,
    modified_bessel_i1,
    modified_bessel_k0,
    modified_bessel_k1,
    scaled_modified_bessel_k0,
    scaled_modified_bessel_k1,
    spherical_bessel_j0,
)
from eagergrad._ops.pointwise.exponentials import entr, exp2, expm1, log1p, logit, xlog1py, xlogy
from eagergrad._ops.pointwise.exponentials import sigmoid as expit
from eagergrad._ops.pointwise.gamma import digamma, polygamma, zeta
from eagergrad._ops.pointwise.gamma import digamma as psi
from eagergrad._ops.pointwise.gamma import lgamma as gammaln
from eagergrad._ops.pointwise.gamma import mvlgamma as multigammaln
from eagergrad._ops.pointwise.gaussian import erf, erfc, erfcx, erfinv, log_ndtr, ndtr, ndtri
from eagergrad._ops.pointwise.incomplete_gamma import igamma as gammainc
from eagergrad._ops.pointwise.incomplete_gamma import igammac as gammaincc
from eagergrad._ops.pointwise.polynomials import (
    chebyshev_polynomial_t,
    chebyshev_polynomial_u,
    chebyshev_polynomial_v,
    chebyshev_polynomial_w,
    hermite_polynomial_h,
    hermite_polynomial_he,
    laguerre_polynomial_l,
    legendre_polynomial_p,
    shifted_chebyshev_polynomial_t,
    shifted_chebyshev_polynomial_u,
    shifted_chebyshev_polynomial_v,
    shifted_chebyshev_polynomial_w,
)
from eagergrad._ops.pointwise.rounding import round
from eagergrad._ops.pointwise.trigonometry import sinc
from eagergrad._ops.reductions.sums import logsumexp
from eagergrad._overrides.functions import publish as _publish

__all__ = [
    "airy_ai",
    "bessel_j0",
    "bessel_j1",
    "bessel_y0",
    "bessel_y1",
    "chebyshev_polynomial_t",
    "chebyshev_polynomial_u",
    "chebyshev_polynomial_v",
    "chebyshev_polynomial_w",
    "digamma",
    "entr",
    "erf",
    "erfc",
    "erfcx",
    "erfinv",
    "exp2",
    "expit",
    "expm1",
    "gammainc",
    "gammaincc",
    "gammaln",
    "hermite_polynomial_h",
    "hermite_polynomial_he",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "laguerre_polynomial_l",
    "legendre_polynomial_p",
    "log1p",
    "log_ndtr",
    "log_softmax",
    "logit",
    "logsumexp",
    "modified_bessel_i0",
    "modified_bessel_i1",
    "modified_bessel_k0",
    "modified_bessel_k1",
    "multigammaln",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "round",
    "scaled_modified_bessel_k0",
    "scaled_modified_bessel_k1",
    "shifted_chebyshev_polynomial_t",
    "shifted_chebyshev_polynomial_u",
    "shifted_chebyshev_polynomial_v",
    "shifted_chebyshev_polynomial_w",
    "sinc",
    "softmax",
    "spherical_bessel_j0",
    "xlog1py",
    "xlogy",
    "zeta",
]

_publish(globals())
_lazy.attach(globals())
