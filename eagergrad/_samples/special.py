"""Samples of special functions."""

from math import inf, nan

from eagergrad._samples.rows import SPECIAL_VALUES, Row, call, refused, special, uniform, values

_ANY, _POSITIVE, _PROBABILITIES = uniform(-3, 3, 2, 3), uniform(0.5, 4, 2, 3), uniform(0.05, 0.95, 2, 3)
_FINITE = values([0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 9.0, 40.0, -30.0])
_OFF_THE_POLES = values([0.0, 1e-3, 1.0, -0.5, -2.25, -40.75, 300.0, nan])
_SHAPES = uniform(0.5, 4, 3, grad=False)
_NEAR_AND_FAR = values([0.0, 1e-6, 0.3, 2.0, 7.5, 24.0, 26.0, 300.0, -1.5, nan])
_GAMMA_CORNERS = [-1.0, 0.0, 1e-3, 2.5, 190.0, 200.0, inf]
_CORNERS, _CORNERS_ACROSS = values(_GAMMA_CORNERS, grad=False), values([[each] for each in _GAMMA_CORNERS], grad=False)
_DEGREES = values([[-1], [0], [1], [2], [7]])

_POLYNOMIALS = [
    *(f"{prefix}chebyshev_polynomial_{kind}" for prefix in ("", "shifted_") for kind in "tuvw"),
    *("hermite_polynomial_h", "hermite_polynomial_he", "laguerre_polynomial_l", "legendre_polynomial_p"),
]
_BESSELS = ("bessel_j", "modified_bessel_i", "modified_bessel_k", "scaled_modified_bessel_k", "bessel_y")

ROWS = [
    *(Row(name, call(_ANY), special(SPECIAL_VALUES)) for name in ("erf", "erfc", "special.ndtr")),
    *(Row(name, call(_PROBABILITIES), special(SPECIAL_VALUES)) for name in ("erfinv", "special.ndtri", "special.entr")),
    *(
        Row(name, call(_ANY), special(_FINITE))
        for name in ("special.erfcx", "special.log_ndtr", "i0", "special.i0e", "special.i1", "special.i1e")
    ),
    Row(
        "special.xlog1py", call(_ANY, _POSITIVE), special(values([0.0, 0.0, 0.0, 1.0]), values([-1.0, nan, 2.0, -1.0]))
    ),
    Row("lgamma", call(_ANY), special(SPECIAL_VALUES)),
    Row("digamma", call(_ANY), special(_OFF_THE_POLES), special(values([-0.0, -3.0, inf], grad=False))),
    Row("polygamma", call(2, _POSITIVE), special(1, _OFF_THE_POLES), refused("does not support negative n", -1, _ANY)),
    Row("mvlgamma", call(uniform(1.5, 4, 2, 3), 3), refused("greater than or equal to 1", _POSITIVE, 0)),
    *(Row(name, call(_SHAPES, _POSITIVE), special(_CORNERS, _CORNERS_ACROSS)) for name in ("igamma", "igammac")),
    Row(
        "special.zeta",
        call(uniform(1.5, 6, 3, grad=False), _POSITIVE),
        special(values([[0.5], [1.0], [2.0], [2.5], [30.0]], grad=False), values([-20.25, -1.0, 0.1, 1e5], grad=False)),
    ),
    *(Row(f"special.{name}{order}", call(_NEAR_AND_FAR)) for name in _BESSELS for order in (0, 1)),
    Row("special.airy_ai", call(values([-40.0, -7.5, -6.5, -1.0, 0.0, 1.9, 2.1, 9.0, 200.0, inf, nan], grad=False))),
    Row("special.spherical_bessel_j0", call(SPECIAL_VALUES)),
    *(Row(f"special.{name}", call(values([-1.0, -0.3, 0.0, 0.8, 1.0, 2.5]), _DEGREES)) for name in _POLYNOMIALS),
]
