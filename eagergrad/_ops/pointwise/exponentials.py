"""Exponentials and logarithms."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import Binary, Unary, binary, check_tensors, in_place, unary
from eagergrad._ops.pointwise.declaring import already_floating, numeric, of_tensors, with_value

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = [
    "exp", "exp2", "expm1", "log", "log1p", "log2", "log10", "logaddexp", "logaddexp2", "logit", "sigmoid", "xlogy",
]  # fmt: skip

_LN2 = math.log(2)


def _exp2(x: jax.Array) -> jax.Array:
    """`jnp.exp2` goes through `exp`, and so misses the exact powers of two."""
    return jnp.power(jnp.full_like(x, 2), x)


def _logarithm(name: str, base: int) -> Unary:
    def forward(x: jax.Array) -> jax.Array:
        result = jnp.log(x) / math.log(base)
        if jnp.iscomplexobj(x):
            return result
        # A whole power of the base must give a whole number, or `floor(log10(1000))` would be 2.
        whole = jnp.rint(result)
        return with_value(result, jnp.isfinite(whole) & (jnp.power(jnp.full_like(x, base), whole) == x), whole)

    return unary(name, f"The logarithm to base {base}.", forward, lambda grad, x: grad / jnp.conj(x * math.log(base)))


def add_logarithms(a: jax.Array, b: jax.Array) -> jax.Array:
    """`jnp.logaddexp`, but a complex result stays on the branch of the larger operand."""
    if not jnp.iscomplexobj(a):
        return jnp.logaddexp(a, b)
    high, low = jnp.where(a.real < b.real, b, a), jnp.where(a.real < b.real, a, b)
    return jnp.where(jnp.isinf(high.real) | (low.real == -jnp.inf), high, high + jnp.log1p(jnp.exp(low - high)))


def _log_of_sum(name: str, doc: str, forward: Callable[..., Any], scale: float, promote: promotion.Policy) -> Binary:
    def share(grad: jax.Array, lead: jax.Array) -> jax.Array:
        return grad * jnp.conj(lax.logistic(lead * scale))

    rules = (lambda grad, a, b: share(grad, a - b), lambda grad, a, b: share(grad, b - a))
    return of_tensors(binary(name, doc, forward, *rules, promote=promote))


def _times_logarithm(name: str, doc: str, shift: int) -> Binary:
    """`a * log(shift + b)`, which is 0 wherever `a` is."""
    logarithm = jnp.log1p if shift else jnp.log

    def forward(a: jax.Array, b: jax.Array) -> jax.Array:
        is_limit = (a == 0) & ((b <= -shift) | (b == jnp.inf))
        return a * logarithm(jnp.where(is_limit, 1 - shift, b))

    return binary(
        name,
        doc,
        forward,
        lambda grad, a, b: forward(grad, jnp.where((a == 0) & (b <= -shift), 1 - shift, b)),
        lambda grad, a, b: grad * a / (b + 1 if shift else b),  # adding 0 would lose the sign of -0
        numbers="either",
        promote=promotion.real_floating,
        kink=Kink("0 * log(0) has a NaN derivative, where JAX has 0", lambda a, b: (a == 0) & (b <= -shift)),
        node="SpecialXlog1PyBackward0" if shift else "XlogyBackward0",
    )


exp = unary("exp", "The exponential.", jnp.exp, lambda grad, out: grad * jnp.conj(out))
exp2 = unary("exp2", "`2 ** input`.", _exp2, lambda grad, out: grad * jnp.conj(out) * _LN2)
expm1 = unary("expm1", "`exp(input) - 1`, accurate near 0.", jnp.expm1, lambda grad, out: grad * jnp.conj(out + 1))
log = unary("log", "The natural logarithm.", jnp.log, lambda grad, x: grad / jnp.conj(x))
log1p = unary(
    "log1p",
    "`log(1 + input)`, accurate near 0.",
    jnp.log1p,
    lambda grad, x: grad / jnp.conj(x + 1),
    node="Log1PBackward0",
)
log2 = _logarithm("log2", 2)
log10 = _logarithm("log10", 10)
sigmoid = unary("sigmoid", "The logistic function.", lax.logistic, lambda grad, out: grad * jnp.conj(out * (1 - out)))
logaddexp = _log_of_sum(
    "logaddexp", "`log(exp(input) + exp(other))`.", add_logarithms, 1, promotion.excluding(numeric, dtypes.INTEGER)
)
logaddexp2 = _log_of_sum("logaddexp2", "`log2(2 ** input + 2 ** other)`.", jnp.logaddexp2, _LN2, already_floating)
xlogy = _times_logarithm("xlogy", "`input * log(other)`, and 0 where `input` is 0.", 0)
xlog1py = _times_logarithm("xlog1py", "`input * log1p(other)`, and 0 where `input` is 0.", 1)


def _logit(x: jax.Array, eps: jax.Array | None) -> jax.Array:
    if eps is not None:
        x = jnp.where(x < eps, eps, jnp.where(x > 1 - eps, 1 - eps, x))
    return jnp.log(x / (1 - x))


def _logit_grad(grad: jax.Array, x: jax.Array, eps: jax.Array | None) -> jax.Array:
    if eps is None:
        return jnp.where((x < 0) | (x > 1), jnp.nan, grad / (x * (1 - x)))
    is_clamped = (x < eps) | (x > 1 - eps)
    return jnp.where(is_clamped, 0, grad / jnp.where(is_clamped, 1, x * (1 - x)))


LOGIT = Op("logit", _logit, grads={"x": _logit_grad}, promote=promotion.real_floating, pointwise=True)


def logit(input: Tensor, eps: float | None = None, *, out: Tensor | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first clamped to [eps, 1 - eps]."""
    check_tensors("logit", input=input)
    return LOGIT(input, None if eps is None or eps < 0 else float(eps), out=out)


def _entr(x: jax.Array) -> jax.Array:
    return jnp.where(x < 0, -jnp.inf, jnp.where(x == 0, 0, -x * jnp.log(x)))


entr = unary(
    "entr",
    "`-input * log(input)`, which is 0 at 0 and -inf below.",
    _entr,
    lambda grad, x: -grad * (1 + jnp.log(x)),
    promote=promotion.real_floating,
    node="SpecialEntrBackward0",
)


class Methods:
    exp, exp_ = exp, in_place(exp)
    exp2, exp2_ = exp2, in_place(exp2)
    expm1, expm1_ = expm1, in_place(expm1)
    log, log_ = log, in_place(log)
    log1p, log1p_ = log1p, in_place(log1p)
    log2, log2_ = log2, in_place(log2)
    log10, log10_ = log10, in_place(log10)
    logit, logit_ = logit, in_place(logit)
    sigmoid, sigmoid_ = sigmoid, in_place(sigmoid)
    xlogy, xlogy_ = xlogy, in_place(xlogy)
    logaddexp = logaddexp
    logaddexp2 = logaddexp2
