"""Elementwise functions, each lifted from JAX's own."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._runtime.interpreter.arrays import HostArray, host
from eagergrad._runtime.interpreter.functions.table import FUNCTIONS, define
from eagergrad._runtime.interpreter.lifting import lifted

_JNP_ELEMENTWISE = """abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor
    ceil conj copysign cos cosh divide equal exp exp2 expm1 floor floor_divide fmod greater greater_equal hypot imag
    isfinite isinf isnan isneginf isposinf isreal left_shift less less_equal log log10 log1p log2 logaddexp logaddexp2
    logical_and logical_not logical_or logical_xor maximum minimum multiply negative nextafter not_equal positive real
    reciprocal remainder right_shift rint round sign signbit sin sinc sinh sqrt square subtract tan tanh trunc where"""
_LAX_ELEMENTWISE = "complex digamma div erf erf_inv erfc lgamma logistic rem rsqrt select select_n"
for _prefix, _module, _names in (("jnp", jnp, _JNP_ELEMENTWISE), ("lax", jax.lax, _LAX_ELEMENTWISE)):
    FUNCTIONS.update({f"{_prefix}.{name}": lifted(getattr(_module, name)) for name in _names.split()})
_variable_power, _clamped = lifted(jnp.power), lifted(jnp.clip)
_constant_power = functools.cache(lambda exponent: lifted(lambda x: x**exponent))


@define("jnp.power")
def _power(x: Any, exponent: Any) -> HostArray:
    is_constant = isinstance(exponent, int | np.integer)  # JAX then multiplies
    return _constant_power(int(exponent))(x) if is_constant else _variable_power(x, exponent)


@define("jnp.clip")
def _clip(x: Any, min: Any = None, max: Any = None) -> HostArray:
    if min is None:
        return host(x) if max is None else FUNCTIONS["jnp.minimum"](max, x)
    return FUNCTIONS["jnp.maximum"](min, x) if max is None else _clamped(x, min, max)
