"""Samples from discrete distributions with given probabilities or rates."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend import arrays, dtypes, promotion, value_checks
from eagergrad._backend.dtypes import BOOLEAN, COMPLEX, FLOATING, INTEGER
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape
from eagergrad._core.random import Generator, UndoneIfRefused, draw, follows_pytorch
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.creation import counts, noise
from eagergrad._ops.creation.arguments import Request
from eagergrad._ops.creation.samplers import Sampler, twisted_tensor
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.pointwise.declaring import no_derivative

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["bernoulli", "binomial", "multinomial", "poisson"]

_RANDOM: dict[str, Any] = {"promote": promotion.excluding(promotion.same_floating, COMPLEX), "exact": ("key",)}
_FIXED_POINT_ONE = 2.0**40


def _is_drawn(key: Any) -> bool:
    """Whether the key's place is taken by noise that was drawn on the host."""
    return jnp.issubdtype(jnp.result_type(key), jnp.floating)


def _trials(key: Any, shape: Shape, dtype: Any, p: jax.Array) -> jax.Array:
    if not geometry.is_expandable(p.shape, shape):
        raise RuntimeError(f"bernoulli_: p of shape {list(p.shape)} must match the size of the tensor, {list(shape)}")
    value_checks.require((p >= 0) & (p <= 1), RuntimeError, "Expected p_in >= 0 && p_in <= 1 to be true, but got false")
    return key < p if _is_drawn(key) else noise.chance(key, shape, p)


def _geometric(key: Any, shape: Shape, dtype: Any, p: jax.Array) -> jax.Array:
    exact = jnp.float32 if dtype in (jnp.float32, jnp.float16, jnp.bfloat16) else jnp.float64
    return jnp.ceil(noise.exponential(key, shape, exact) / -jnp.log1p(-p).astype(exact))


def _in_double(x: jax.Array) -> jax.Array:
    return lax.stop_gradient(x).astype(jnp.float64)


def _poisson(rate: jax.Array, key: Any) -> jax.Array:
    value_checks.require(rate >= 0, RuntimeError, "invalid Poisson rate, expected rate to be non-negative")
    return counts.poisson(key, _in_double(rate)).astype(rate.dtype)


def _binomial(count: jax.Array, prob: jax.Array, key: Any) -> jax.Array:
    return counts.binomial(key, _in_double(count), _in_double(prob)).astype(count.dtype)


def _with_replacement(weights: jax.Array, key: Any, count: int) -> jax.Array:
    shape = len(weights), count
    if _is_drawn(key) or weights.dtype == jnp.float64:
        # A parallel sum may round differently at a zero weight, which must never get an interval of its own.
        sums = lax.cummax(jnp.where(weights > 0, jnp.cumsum(weights.astype(jnp.float64), 1), 0), 1)
        points = (key.reshape(shape) if _is_drawn(key) else noise.uniform(key, shape, jnp.float64)) * sums[:, -1:]
    else:  # in fixed point, since float32 sums would swallow small weights, and accelerators are slow at float64
        relative = arrays.divide(weights, weights.max(1, keepdims=True))
        shares = relative * (_FIXED_POINT_ONE / relative.sum(1, keepdims=True))
        sums = jnp.cumsum(shares.astype(jnp.uint64), 1)
        # The total times a fraction of 46 bits, in halves that cannot overflow.
        bits, total = noise.bits(key, shape), sums[:, -1:]
        points = ((bits >> 41) * total + ((bits << 23 >> 41) * total >> 23)) >> 23
    return jax.vmap(lambda row, own: jnp.searchsorted(row, own, side="right"))(sums, points)


def _multinomial(weights: jax.Array, key: Any, *, count: int, replacement: bool) -> jax.Array:
    if weights.ndim not in (1, 2):
        raise RuntimeError("prob_dist must be 1 or 2 dim")
    if count <= 0:
        raise RuntimeError("cannot sample n_sample <= 0 samples")
    if not weights.shape[-1] or (count > weights.shape[-1] and not replacement):
        raise RuntimeError("cannot sample n_sample > prob_dist.size(-1) samples without replacement")
    rows = jnp.atleast_2d(lax.stop_gradient(weights))
    is_valid = jnp.isfinite(rows) & (rows >= 0)
    value_checks.require(is_valid, RuntimeError, "probability tensor contains either `inf`, `nan` or element < 0")
    value_checks.require(
        (rows > 0).any(1), RuntimeError, "invalid multinomial distribution (sum of probabilities <= 0)"
    )
    if replacement and count > 1:
        chosen = _with_replacement(rows, key, count)
    else:  # a race of exponential clocks, whose rates are the weights
        if _is_drawn(key):
            scores = rows / key.reshape(rows.shape).astype(rows.dtype)
        else:
            scores = jnp.log(rows) - jnp.log(noise.exponential(key, rows.shape, rows.dtype))
        chosen = arrays.argmax(scores, 1) if count == 1 else lax.top_k(scores, count)[1]
    return chosen.astype(jnp.int64).reshape(*weights.shape[:-1], count)


COIN = Sampler(
    "bernoulli", lambda key, shape, dtype, p: noise.chance(key, shape, p), BOOLEAN, INTEGER, FLOATING, twisted="coin"
)
TRIALS = Sampler("bernoulli", _trials, BOOLEAN, INTEGER, FLOATING)
GEOMETRIC = Sampler("geometric", _geometric, INTEGER, FLOATING, twisted="geometric")
BERNOULLI = Op(
    "bernoulli", lambda p, key: _trials(key, p.shape, p.dtype, p).astype(p.dtype), grads={"p": rules.zero}, **_RANDOM
)
POISSON = Op("poisson", _poisson, grads={"rate": rules.zero}, **_RANDOM)
BINOMIAL = Op(
    "binomial",
    _binomial,
    grads={("count", "prob"): no_derivative("binomial")},
    node="NotImplemented",
    pointwise=True,
    **_RANDOM,
)
MULTINOMIAL = Op("multinomial", _multinomial, **_RANDOM)


def _probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli_ expects p to be in [0, 1], but got p={p:g}")
    return float(p)


def _trials_key(p: Tensor, target: Tensor, generator: Generator | None, strides: Shape | None = None) -> Any:
    device, shape = target.device, tuple(target.shape)
    if not follows_pytorch(generator, device):
        return draw(generator, device)
    dtype = dtypes.float64 if p.dtype is dtypes.float64 else dtypes.float32
    return twisted_tensor("uniform", generator, device, shape, strides, dtype, 0.0, 1.0)


def _multinomial_key(weights: Tensor, generator: Generator | None, count: int, replacement: bool) -> Any:
    device, shape = weights.device, tuple(weights.shape)
    if not follows_pytorch(generator, device):
        return draw(generator, device)
    if replacement and count > 1:
        return twisted_tensor("uniform", generator, device, (*shape[:-1], count), None, dtypes.float64, 0.0, 1.0)
    return twisted_tensor("exponential", generator, device, shape, weights.stride(), weights.dtype, 1.0)


def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None, out: Tensor | None = None
) -> Tensor:
    """Ones with the probabilities in `input`, or else with probability `p`, and zeros otherwise."""
    check_tensors("bernoulli", input=input)
    if p is None:
        with UndoneIfRefused(generator, input.device):
            return BERNOULLI(input, _trials_key(input, input, generator), out=out)
    return COIN.create(Request("bernoulli", {"out": out}, like=input), tuple(input.shape), generator, _probability(p))


def bernoulli_(input: Tensor, p: Tensor | float = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with ones with probability `p`, and with zeros otherwise."""
    if isinstance(p, TensorBase):
        with UndoneIfRefused(generator, input.device):
            return TRIALS.fill_from(input, _trials_key(p, input, generator, input.stride()), p)
    return COIN.fill(input, generator, _probability(p))


def geometric_(input: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the numbers of trials up to and including a first success of probability `p`."""
    if not 0 < p < 1:
        raise RuntimeError(f"geometric_ expects p to be in (0, 1), but got p={p:g}")
    return GEOMETRIC.fill(input, generator, float(p))


def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Poisson counts with the rates in `input`."""
    check_tensors("poisson", input=input)
    with UndoneIfRefused(generator, input.device):
        return POISSON(input, draw(generator, input.device))


def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The numbers of successes in `count` trials of probability `prob`."""
    check_tensors("binomial", count=count, prob=prob)
    with UndoneIfRefused(generator, count.device):
        return BINOMIAL(count, prob, draw(generator, count.device))


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Indices into the last dim, drawn in proportion to the weights in each row.

    Args:
        input: (classes,) or (rows, classes). The weights need not add up to one, and none may be negative.
        num_samples: the size of the result's last dim.
        replacement: whether a row may draw an index twice.
        generator: the random stream, if not the default one.

    Example:
        >>> torch.multinomial(torch.tensor([[0., 2., 0.], [0., 0., 1.]]), num_samples=1)
        tensor([[1],
                [2]])
    """
    check_tensors("multinomial", input=input)
    if not input.dtype.is_floating_point:
        raise RuntimeError(f"multinomial only supports floating-point dtypes for input, got: {input.dtype._label}")
    count, replacement = operator.index(num_samples), bool(replacement)
    with UndoneIfRefused(generator, input.device):
        key = _multinomial_key(input, generator, count, replacement)
        return MULTINOMIAL(input, key, count=count, replacement=replacement, out=out)


class Methods:
    bernoulli = bernoulli
    bernoulli_ = bernoulli_
    geometric_ = geometric_
    multinomial = multinomial
