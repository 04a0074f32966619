"""Samples of elementwise ops."""

from math import inf, nan

from eagergrad._samples.rows import (
    SPECIAL_VALUES,
    Row,
    Sample,
    call,
    complex_normal,
    integers,
    mask,
    normal,
    refused,
    special,
    uniform,
    values,
)

_MATRIX, _VECTOR, _COMPLEX, _POSITIVE = normal(2, 3), normal(3), complex_normal(2, 3), uniform(0.5, 2, 2, 3)
_INTEGERS, _DIVISORS, _BOOLEANS = integers(-9, 9, 2, 3), values([3, -2, 5]), mask(2, 3)
# Every pair of special values, at full size, so that no gradient is summed with a NaN.
_SPECIALS = [0.0, -0.0, 1.0, -1.0, 2.0, -2.5, inf, -inf, nan]
_EVERY_PAIR = special(values([[each] * len(_SPECIALS) for each in _SPECIALS]), values([_SPECIALS] * len(_SPECIALS)))
_COMPLEX_ORIGIN = values([0j, 3 + 4j])
_MISMATCH = refused("must match the size of tensor b", _VECTOR, normal(2))


def _real(name: str, low: float = -2, high: float = 2, *more: Sample) -> Row:
    return Row(name, call(uniform(low, high, 2, 3)), special(SPECIAL_VALUES), *more)


def _analytic(name: str, low: float = -2, high: float = 2, *more: Sample) -> Row:
    return _real(name, low, high, call(_COMPLEX), *more)


def _binary(name: str, *more: Sample) -> Row:
    return Row(name, call(_POSITIVE, uniform(0.5, 2, 3)), _EVERY_PAIR, *more)


_MIXED = call(_COMPLEX, normal(2, 1))
_ARITHMETIC = [
    _binary(
        "add",
        _MIXED,
        call(_COMPLEX, _VECTOR, alpha=2 - 1j),
        call(_INTEGERS, 2.5),
        refused("alpha must not be a floating point", _INTEGERS, _INTEGERS, alpha=0.5),
        _MISMATCH,
    ),
    _binary("sub", call(_COMPLEX, _VECTOR, alpha=2j), refused("Subtraction, the `-` operator", _BOOLEANS, _BOOLEANS)),
    Row("rsub", call(_MATRIX, _VECTOR), call(_MATRIX, 2, alpha=3)),
    _binary("mul", _MIXED, call(_BOOLEANS, _BOOLEANS)),
    _binary(
        "div",
        call(_COMPLEX, complex_normal(3)),
        call(_INTEGERS, _DIVISORS),
        call(_MATRIX, _VECTOR, rounding_mode="floor"),
        call(_MATRIX, _VECTOR, rounding_mode="trunc"),
        call(_INTEGERS, _DIVISORS, rounding_mode="trunc"),
        refused("ZeroDivisionError", _INTEGERS, 0, rounding_mode="trunc"),
    ),
    Row("true_divide", call(_MATRIX, _VECTOR)),
    Row(
        "floor_divide",
        call(_INTEGERS, _DIVISORS),
        special(values([1.0, -1.0, 0.0, -7.5], grad=False), values([0.1, inf, 0.0, 2.0], grad=False)),
        refused("ZeroDivisionError", _INTEGERS, values([1, 0, 1])),
    ),
    *(
        Row(name, call(_MATRIX, _VECTOR), call(_INTEGERS, _DIVISORS), refused("ZeroDivisionError", _INTEGERS, 0))
        for name in ("fmod", "remainder")
    ),
    *(Row(name, call(_INTEGERS, values([6, 0, -4]))) for name in ("gcd", "lcm")),
    Row("addcmul", call(_COMPLEX, _COMPLEX, _VECTOR, value=0.5j)),
    Row(
        "addcdiv",
        call(_COMPLEX, _VECTOR, _COMPLEX, value=-2),
        refused("Integer division with addcdiv", _MATRIX, _INTEGERS, _INTEGERS),
    ),
    Row("lerp", call(_MATRIX, _VECTOR, _MATRIX), call(_COMPLEX, _COMPLEX, 0.25)),
    _analytic("neg", -2, 2, refused("Negation, the `-` operator", _BOOLEANS)),
    Row("positive", call(_MATRIX)),
    _analytic("reciprocal", 0.5, 2),
    _binary(
        "pow",
        call(_COMPLEX, complex_normal(3)),
        call(2.5, _MATRIX),
        *(special(SPECIAL_VALUES, exponent) for exponent in (0.0, 1.0, 2.0, 3.0, 0.5, -1.0, -2.0, 2.5)),
        call(uniform(0.5, 2, 70), 0.5),
        call(values([3, -1, 1, 2]), values([-1, -3, -2, 40])),
        refused("Integers to negative integer powers", _INTEGERS, -1),
    ),
    Row("float_power", call(_POSITIVE, _VECTOR), call(uniform(0.5, 2, 3, dtype="float32"), 2.5)),
    _analytic("square"),
    *(_analytic(name, 0.2, 3) for name in ("sqrt", "rsqrt")),
    _binary("hypot"),
]
_TRANSCENDENTAL = [
    *map(_analytic, ("exp", "exp2", "expm1", "sigmoid", "cos", "sin", "cosh", "sinh", "tanh", "atan", "asinh")),
    *(_analytic(name, 0.2, 3) for name in ("log", "log1p", "log2", "log10")),
    *(_analytic(name, -0.9, 0.9) for name in ("tan", "acos", "asin", "atanh", "sinc")),
    _analytic("acosh", 1.1, 3, special(values([-2 + 0j, 0.5 + 0j, 2 + 0j], grad=False))),
    *map(_real, ("deg2rad", "rad2deg")),
    _real("logit", 0.1, 0.9, special(values([0.0, 0.2, 0.5, 0.9, 2.0]), 0.2)),
    _binary("logaddexp", call(_COMPLEX, values([7j, 1 - 9j, -2 + 4j]))),
    *map(_binary, ("logaddexp2", "xlogy", "atan2")),
]
_PIECEWISE = [
    *(_analytic(name, -2, 2, special(_COMPLEX_ORIGIN)) for name in ("abs", "sgn", "angle")),
    *map(_real, ("sign", "ceil", "floor", "trunc", "frac")),
    _real("round", -9, 9, call(_MATRIX, decimals=2), call(uniform(-99, 99, 3), decimals=-1)),
    Row("copysign", call(_MATRIX, _VECTOR), _EVERY_PAIR),
    Row("heaviside", call(values([-1.5, 0.0, 2.0], grad=False), values([0.5], grad=False))),
    *map(_binary, ("maximum", "minimum", "fmax", "fmin")),
    Row(
        "clamp",
        call(_MATRIX, uniform(-1, 0, 3), uniform(0, 1, 2, 1)),
        special(SPECIAL_VALUES, -1, 0.5),
        special(values([0.0, 1.0, 2.0]), values([1.0, 1.0, 3.0]), values([1.0, 2.0, 0.0])),
        call(_INTEGERS, max=2.5),
        refused("At least one of 'min' or 'max'", _MATRIX),
    ),
    *(Row(name, call(_MATRIX, _VECTOR), special(SPECIAL_VALUES, 0)) for name in ("clamp_min", "clamp_max")),
    _real("nan_to_num", -2, 2, special(SPECIAL_VALUES, 1.0, 2.0, 3.0)),
    Row(
        "where",
        call(_BOOLEANS, _MATRIX, _VECTOR),
        call(_BOOLEANS, 1, 0.5),
        refused("expected condition to be a boolean tensor", _MATRIX, _MATRIX, _MATRIX),
    ),
    Row(
        "masked_fill",
        call(_MATRIX, mask(3), normal()),
        special(_MATRIX, _BOOLEANS, -inf),
        refused("only supports boolean masks", _MATRIX, _INTEGERS, 0),
    ),
]
_REPRESENTATION = [
    Row("complex", call(_MATRIX, _VECTOR), refused("Expected both inputs to be", _INTEGERS, _INTEGERS)),
    Row("polar", call(_POSITIVE, _VECTOR), special(values([0.0, 1.0, 2.0]), _VECTOR)),
    Row("conj_physical", call(_COMPLEX), call(_MATRIX)),
    _real("frexp", -9, 9, refused("only supports floating-point", _INTEGERS)),
    Row("ldexp", call(_MATRIX, _VECTOR), call(normal(3, grad=False), values([-3, 0, 100]))),
    Row("nextafter", call(_MATRIX, _VECTOR), special(values([1.0, 2.0]), values([1.0, inf]))),
]
_PREDICATES = [
    *(
        Row(name, call(integers(0, 3, 2, 3), integers(0, 3, 3)), _EVERY_PAIR)
        for name in ("eq", "ge", "gt", "le", "lt", "ne")
    ),
    *(Row(name, call(SPECIAL_VALUES)) for name in ("isfinite", "isinf", "isnan", "isneginf", "isposinf", "signbit")),
    Row("isreal", call(_COMPLEX_ORIGIN)),
    Row("isclose", call(_MATRIX, _VECTOR, 0.5, 0.1), special(*_EVERY_PAIR.args, equal_nan=True)),
    *(Row(name, call(_MATRIX, _MATRIX), call(_DIVISORS, _DIVISORS), traceable=False) for name in ("allclose", "equal")),
    *(Row(f"logical_{name}", call(_INTEGERS, mask(3))) for name in ("and", "or", "xor")),
    *(Row(name, call(_INTEGERS)) for name in ("logical_not", "bitwise_not")),
    *(Row(f"bitwise_{name}", call(_INTEGERS, _DIVISORS)) for name in ("and", "or", "xor")),
    *(Row(f"bitwise_{name}_shift", call(_INTEGERS, values([0, 3, 7]))) for name in ("left", "right")),
]
ROWS = _ARITHMETIC + _TRANSCENDENTAL + _PIECEWISE + _REPRESENTATION + _PREDICATES
