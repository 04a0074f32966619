"""The in-place methods that PyTorch also offers as functions, such as `sin_(x)`."""

from typing import Any

from eagergrad._overrides.functions import overridable
from eagergrad._overrides.methods import body_of

NAMES = """
abs_ acos_ acosh_ addmv_ arccos_ arccosh_ arcsin_ arcsinh_ arctan_ arctanh_ as_strided_ asin_ asinh_ atan_ atanh_
ceil_ clamp_ clamp_max_ clamp_min_ clip_ conj_physical_ cos_ cosh_ deg2rad_ erf_ erfc_ exp2_ exp_ expm1_ fix_ floor_
frac_ gcd_ i0_ index_put_ lcm_ ldexp_ log10_ log1p_ log2_ log_ logit_ nan_to_num_ neg_ negative_ rad2deg_ reciprocal_
relu_ resize_as_ resize_as_sparse_ round_ rsqrt_ sigmoid_ sin_ sinc_ sinh_ sqrt_ square_ tan_ tanh_ trunc_ xlogy_
""".split()  # noqa: SIM905


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(name)
    return globals().setdefault(name, overridable(body_of(name), "eagergrad", name))
