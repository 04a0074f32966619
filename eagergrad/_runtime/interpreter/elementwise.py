"""JAX's elementwise primitives on NumPy. Operands have one dtype and broadcast; results follow XLA's conventions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

Array = Any  # an ndarray, or the scalar that NumPy gives in place of a 0-dim one

_BLOCK = 2**15  # elements: a long formula runs block by block, so that its intermediates stay in the cache
_FEW = 2**10  # elements, below which the number of NumPy calls matters more than their speed

# Coefficients, highest power first. erf(x) = tanh(x p(x^2)), fitted to a relative error of 3e-7.
_ERF = (5.28382676e-09, 3.03783143e-08, -4.81537186e-06, 8.46668773e-05, -0.000614949849, -0.000195211795,
        0.102769847, 1.12837925)  # fmt: skip
# erfc(x) = exp(-x^2) t p(t - 1/2) with t = 1 / (1 + x/2), fitted to 2e-7.
_ERFC = (-0.0624875272, 0.0499638334, 0.0960817299, -0.103339671, -0.171925839, 0.145760564, 0.558940897,
         0.687160703, 0.510791363)  # fmt: skip
# From M. Giles, "Approximating the erfinv function". XLA uses them too, so normal draws agree between the tiers.
_ERF_INV_CENTRE = (2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087, -0.00125372503,
                   -0.00417768164, 0.246640727, 1.50140941)  # fmt: skip
_ERF_INV_TAIL = (-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773, -0.0076224613,
                 0.00943887047, 1.00167406, 2.83297682)  # fmt: skip


def is_half(dtype: Any) -> bool:
    return dtype.itemsize == 2 and dtype.kind in "fV"


@functools.cache
def _integers(kind: str, itemsize: int) -> Any:
    return np.dtype(f"{kind}{itemsize}")


def convert_element_type(x: Array, *, new_dtype: Any) -> Array:
    source, target = x.dtype.kind, new_dtype.kind
    if source == "c" and target != "c":
        x, source = (x, source) if target == "b" else (x.real, "f")
    if source in "fV" and target in "iu":
        return _saturated(x.astype(np.float32) if x.dtype.itemsize < 4 else x, new_dtype)
    return x.astype(new_dtype, copy=False)


def _saturated(x: Array, dtype: Any) -> Array:
    limits = np.iinfo(dtype)
    result = x.astype(dtype)
    if x.size and not (limits.min < x.min() and x.max() < limits.max):
        result = np.where(x >= limits.max, dtype.type(limits.max), result)
        result = np.where(x <= limits.min, dtype.type(limits.min), np.where(x != x, dtype.type(0), result))
    return result


def select_n(which: Array, *cases: Array) -> Array:
    if which.dtype.kind != "b":
        return functools.reduce(lambda result, n: np.where(which == n, cases[n], result), range(len(cases)), cases[0])
    otherwise, chosen = cases
    dtype = chosen.dtype
    if which.size < _FEW or dtype.itemsize > 8:
        return np.where(which, chosen, otherwise)
    # `np.where` branches on each element, which a mask such as ReLU's makes ten times slower than blending bits.
    bits = _integers("u", dtype.itemsize)
    chosen, otherwise = chosen.view(bits), otherwise.view(bits)
    if not otherwise.ndim and not otherwise:
        return (chosen * which).view(dtype)
    blend = (chosen ^ otherwise) * which
    blend ^= otherwise
    return blend.view(dtype)


def _div(a: Array, b: Array) -> Array:
    if a.dtype.kind not in "iu":
        return np.divide(a, b)
    if not a.ndim and not b.ndim and a >= 0 and b > 0:  # as in every view's offset
        return a // b
    return np.where(b == 0, ~a.dtype.type(0), (a - np.fmod(a, b)) // b)


def _rem(a: Array, b: Array) -> Array:
    return np.where(b == 0, a, np.fmod(a, b)) if a.dtype.kind in "iu" and (b.ndim or not b) else np.fmod(a, b)


def _sign(x: Array) -> Array:
    return np.copysign(np.sign(x), x) if x.dtype.kind == "f" else np.sign(x)


def _round(x: Array, *, rounding_method: Any) -> Array:
    if rounding_method.name == "TO_NEAREST_EVEN":
        return np.rint(x)
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _integer_pow(x: Array, *, y: int) -> Array:
    if y < 0:
        return 1 / _integer_pow(x, y=-y)
    if y < 2:
        return x if y else np.ones_like(x)
    root = _integer_pow(x, y=y // 2)
    return root * root * x if y % 2 else root * root


def _complex(real: Array, imag: Array) -> Array:
    result = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real.dtype, np.complex64))
    result.real, result.imag = real, imag
    return result


def _shift_right(kind: str) -> Callable[[Array, Array], Array]:
    def shift(x: Array, count: Array) -> Array:
        read_as = _integers(kind, x.dtype.itemsize)
        return np.right_shift(x.view(read_as), count.view(read_as)).view(x.dtype)

    return shift


def in_total_order(x: Array) -> Array:
    """Integers that order as the floats do, with -0 below 0 and the NaNs at the ends."""
    if x.dtype.kind not in "fV":
        return x
    bits = x.view(_integers("i", x.dtype.itemsize))
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    total = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= x
    total += coefficients[-1]
    return total


def _from_scipy(name: str) -> Callable[[Array], Array]:
    def function(x: Array) -> Array:
        import scipy.special  # slow to import, and most programs never get here

        return getattr(scipy.special, name)(x)

    return function


def _in_float32(formula: Callable[[Array], Array], otherwise: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """SciPy's functions take five times as long as a formula that is only good for float32."""

    def function(x: Array) -> Array:
        if x.dtype != np.float32:
            return otherwise(x)
        flat = np.ravel(x)
        result = np.empty_like(flat)
        for start in range(0, flat.size, _BLOCK):
            result[start : start + _BLOCK] = formula(flat[start : start + _BLOCK])
        return result.reshape(x.shape)

    return function


def _erf(x: Array) -> Array:
    x = x.clip(-4, 4)
    return np.tanh(_polynomial(_ERF, x * x) * x)


def _erfc(x: Array) -> Array:
    t = 2 / (2 + np.abs(x))
    tail = np.exp(-x * x) * t * _polynomial(_ERFC, t - 0.5)
    return select_n(x < 0, tail, 2 - tail)


def _erf_inv(x: Array) -> Array:
    # Older XLA rounds the square, which costs the tails two digits. Normal draws must agree between the tiers.
    w = -np.log((1 - x) * (1 + x)) if jax.__version_info__ >= (0, 12) else -np.log1p(-x * x)
    factor, is_tail = _polynomial(_ERF_INV_CENTRE, w - 2.5), w >= 5
    far = w[is_tail]
    factor[is_tail] = np.where(far == np.inf, far, _polynomial(_ERF_INV_TAIL, np.sqrt(far) - 3))
    return factor * x


def _lgamma(x: Array) -> Array:
    return np.where(np.isinf(x), x.dtype.type(np.inf), _from_scipy("gammaln")(x))


def _log1p(x: Array) -> Array:
    return _from_scipy("log1p")(x) if x.dtype.kind == "c" else np.log1p(x)  # NumPy's loses small complex numbers


def in_single_precision(function: Callable[..., Array]) -> Callable[..., Array]:
    """For operands of half precision: compute in float32, and round once."""

    def rounded(*operands: Array) -> Array:
        result = function(*[each.astype(np.float32) if is_half(each.dtype) else each for each in operands])
        return result.astype(operands[0].dtype) if result.dtype == np.float32 else result

    return rounded


ARITHMETIC: dict[str, Callable[..., Array]] = {
    "abs": np.abs,
    "acos": np.arccos,
    "acosh": np.arccosh,
    "add": np.add,
    "add_any": np.add,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "ceil": np.ceil,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "cos": np.cos,
    "cosh": np.cosh,
    "digamma": _from_scipy("digamma"),
    "div": _div,
    "eq": np.equal,
    "erf": _in_float32(_erf, _from_scipy("erf")),
    "erf_inv": _in_float32(_erf_inv, _from_scipy("erfinv")),
    "erfc": _in_float32(_erfc, _from_scipy("erfc")),
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "floor": np.floor,
    "ge": np.greater_equal,
    "gt": np.greater,
    "integer_pow": _integer_pow,
    "is_finite": np.isfinite,
    "le": np.less_equal,
    "lgamma": _lgamma,
    "log": np.log,
    "log1p": _log1p,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "lt": np.less,
    "max": np.maximum,
    "min": np.minimum,
    "mul": np.multiply,
    "ne": np.not_equal,
    "neg": np.negative,
    "pow": lambda x, y: np.power(x, y.astype(x.dtype, copy=False)),
    "rem": _rem,
    "round": _round,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sign": _sign,
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "square": np.square,
    "sub": np.subtract,
    "tan": np.tan,
    "tanh": np.tanh,
}

# These see a number's bits, so half precision stays as it is.
EXACT: dict[str, Callable[..., Array]] = {
    "and": np.bitwise_and,
    "complex": _complex,
    "conj": lambda x: np.conjugate(x) if x.dtype.kind == "c" else _complex(x, -np.zeros_like(x)),
    "convert_element_type": convert_element_type,
    "copy": lambda x: x,
    "imag": lambda x: x.imag,
    "le_to": lambda a, b: in_total_order(a) <= in_total_order(b),
    "lt_to": lambda a, b: in_total_order(a) < in_total_order(b),
    "name": lambda x, *, name: x,
    "nextafter": np.nextafter,
    "not": np.invert,
    "or": np.bitwise_or,
    "real": lambda x: x.real,
    "select_n": select_n,
    "shift_left": np.left_shift,
    "shift_right_arithmetic": _shift_right("i"),
    "shift_right_logical": _shift_right("u"),
    "stop_gradient": lambda x: x,
    "xor": np.bitwise_xor,
}
