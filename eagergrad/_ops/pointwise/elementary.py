"""Exponentials, logarithms, roots and trigonometry."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax.numpy import conj

from eagergrad._ops.forms import in_place, unary

__all__ = ["cos", "exp", "log", "sigmoid", "sin", "sqrt", "tanh"]

cos = unary("cos", "The cosine.", jnp.cos, lambda grad, x: -grad * conj(jnp.sin(x)))
exp = unary("exp", "The exponential.", jnp.exp, lambda grad, out: grad * conj(out))
log = unary("log", "The natural logarithm.", jnp.log, lambda grad, x: grad / conj(x))
sigmoid = unary("sigmoid", "The logistic function.", jax.lax.logistic, lambda grad, out: grad * conj(out * (1 - out)))
sin = unary("sin", "The sine.", jnp.sin, lambda grad, x: grad * conj(jnp.cos(x)))
sqrt = unary("sqrt", "The square root.", jnp.sqrt, lambda grad, out: grad / conj(2 * out))
tanh = unary("tanh", "The hyperbolic tangent.", jnp.tanh, lambda grad, out: grad * conj(1 - out * out))


class Methods:
    cos, cos_ = cos, in_place(cos)
    exp, exp_ = exp, in_place(exp)
    log, log_ = log, in_place(log)
    sigmoid, sigmoid_ = sigmoid, in_place(sigmoid)
    sin, sin_ = sin, in_place(sin)
    sqrt, sqrt_ = sqrt, in_place(sqrt)
    tanh, tanh_ = tanh, in_place(tanh)
