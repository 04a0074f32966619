"""Samples from continuous distributions."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion, value_checks
from eagergrad._backend.dtypes import BOOLEAN, COMPLEX, FLOATING, INTEGER
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import geometry
from eagergrad._core.geometry import Shape
from eagergrad._core.random import Generator, UndoneIfRefused, draw, follows_pytorch
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.creation import noise
from eagergrad._ops.creation.arguments import FactoryOptions, Request, shape_of
from eagergrad._ops.creation.samplers import Sampler, twisted_tensor
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.pointwise.scalars import check_fits

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["normal", "rand", "rand_like", "randn", "randn_like"]


def _widened(dtype: Any) -> Any:
    return jnp.promote_types(dtype, jnp.float32)


def _by_parts(sample: Callable[..., jax.Array], key: Any, shape: Shape, dtype: Any, *parameters: Any) -> jax.Array:
    return lax.complex(*sample(key, (2, *shape), jnp.finfo(dtype).dtype, *parameters))


def _uniform(key: Any, shape: Shape, dtype: Any, low: jax.Array, high: jax.Array) -> jax.Array:
    if jnp.issubdtype(dtype, jnp.complexfloating):
        return _by_parts(_uniform, key, shape, dtype, low, high)
    wide = _widened(dtype)
    fraction = noise.uniform(key, shape, dtype).astype(wide)
    values = (low.astype(wide) + (high - low).astype(wide) * fraction).astype(dtype)
    return jnp.where(values >= high.astype(dtype), low.astype(dtype), values)  # rounding may reach the open end


def _normal(key: Any, shape: Shape, dtype: Any, mean: jax.Array, std: jax.Array) -> jax.Array:
    if jnp.issubdtype(dtype, jnp.complexfloating):
        return _by_parts(_normal, key, shape, dtype, mean, std * math.sqrt(0.5))
    wide = _widened(dtype)
    return mean.astype(wide) + std.astype(wide) * noise.normal(key, shape, wide)


def _exponential(key: Any, shape: Shape, dtype: Any, rate: jax.Array) -> jax.Array:
    return noise.exponential(key, shape, _widened(dtype)) / rate.astype(_widened(dtype))


def _cauchy(key: Any, shape: Shape, dtype: Any, median: jax.Array, sigma: jax.Array) -> jax.Array:
    wide = _widened(dtype)
    return median.astype(wide) + sigma.astype(wide) * jnp.tan(math.pi * (noise.open_uniform(key, shape, wide) - 0.5))


def _normal_around(mean: jax.Array, std: jax.Array, key: Any, *, drawn: bool = False) -> jax.Array:
    value_checks.require(jnp.real(std) >= 0, RuntimeError, "normal expects all elements of std >= 0.0")
    shape = jnp.broadcast_shapes(mean.shape, std.shape)
    standard = key.astype(mean.dtype) if drawn else _normal(key, shape, mean.dtype, jnp.zeros(()), jnp.ones(()))
    return mean + std * standard


def _of_the_mean(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtypes.dtype:
    mean, std = participants
    if std.dtype.is_complex:
        raise RuntimeError("normal expects standard deviation to be non-complex")
    return std.dtype if mean.rank == promotion.NUMBER else mean.dtype


UNIFORM = Sampler("uniform", _uniform, FLOATING, COMPLEX, twisted="uniform")
NORMAL = Sampler("normal", _normal, FLOATING, COMPLEX, twisted="normal")
LOG_NORMAL = Sampler("log_normal", lambda *arguments: jnp.exp(_normal(*arguments)), FLOATING, twisted="log_normal")
EXPONENTIAL = Sampler("exponential", _exponential, FLOATING, twisted="exponential")
CAUCHY = Sampler("cauchy", _cauchy, FLOATING, twisted="cauchy")
NORMAL_AROUND = Op(
    "normal",
    _normal_around,
    grads={"mean": rules.zero, "std": rules.zero},
    promote=promotion.excluding(_of_the_mean, BOOLEAN, INTEGER),
    exact=("key",),
    pointwise=True,
)


def _standard_deviation(std: float) -> float:
    if not std >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std:g}")
    return float(std)


def _positive(name: str, argument: str, value: float) -> float:
    if not value > 0:
        raise RuntimeError(f"{name} expects {argument} > 0.0, but found {argument}={value:g}")
    return float(value)


def rand(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """Samples from the uniform distribution on [0, 1).

    The arguments are those of `randn`.

    Example:
        >>> x = torch.rand(2, 3)
        >>> x.shape, bool(((0 <= x) & (x < 1)).all())
        (torch.Size([2, 3]), True)
    """
    return UNIFORM.create(Request("rand", options), shape_of("rand", sizes, size), generator, 0.0, 1.0)


def randn(
    *sizes: Any,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """Samples from the standard normal distribution.

    Args:
        *sizes: the shape, as ints or as one sequence.
        generator: the random stream, if not the default one, which `manual_seed` seeds.
        **options: those of `zeros`.

    Example:
        >>> x = torch.randn(100, 100)
        >>> x.shape, round(x.std().item(), 1)
        (torch.Size([100, 100]), 1.0)
    """
    return NORMAL.create(Request("randn", options), shape_of("randn", sizes, size), generator, 0.0, 1.0)


def rand_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """`rand`, with the shape, dtype, device and order of dims of `input`."""
    check_tensors("rand_like", input=input)
    return UNIFORM.create(
        Request("rand_like", options, like=input), tuple(input.shape), generator, 0.0, 1.0, like=input
    )


def randn_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[FactoryOptions]) -> Tensor:
    """`randn`, with the shape, dtype, device and order of dims of `input`."""
    check_tensors("randn_like", input=input)
    return NORMAL.create(
        Request("randn_like", options, like=input), tuple(input.shape), generator, 0.0, 1.0, like=input
    )


def normal(
    mean: Tensor | float,
    std: Tensor | float = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """Normal samples: one for each element of `mean` and `std`, or `size` of them. Their gradients are zero."""
    if size is not None:
        shape = shape_of("normal", (), size)
        return NORMAL.create(Request("normal", options), shape, generator, float(mean), _standard_deviation(float(std)))
    if options.keys() - {"out"} or not (isinstance(mean, TensorBase) or isinstance(std, TensorBase)):
        raise TypeError("normal() received an invalid combination of arguments: give it tensors, or numbers and a size")
    if not isinstance(std, TensorBase):
        std = _standard_deviation(std)
    tensors = [each for each in (mean, std) if isinstance(each, TensorBase)]
    first = tensors[0]
    with UndoneIfRefused(generator, first.device):
        if follows_pytorch(generator, first.device) and first.dtype._differentiable:
            shape = geometry.broadcast_shapes(first.shape, tensors[-1].shape)
            standard = twisted_tensor("normal", generator, first.device, shape, None, first.dtype, 0.0, 1.0)
            return NORMAL_AROUND(mean, std, standard, drawn=True, out=options.get("out"))
        return NORMAL_AROUND(mean, std, draw(generator, first.device), out=options.get("out"))


def uniform_(input: Tensor, from_: float = 0, to: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with samples from the uniform distribution on [from, to)."""
    low, high = float(from_), float(to)
    if not low <= high:
        raise RuntimeError(f"uniform_ expects to return a [from, to) range, but found from={low:g} > to={high:g}")
    if not math.isfinite(high - low):
        raise RuntimeError(f"uniform_ expects a finite range, but [{low:g}, {high:g}) is out of bounds")
    if input.dtype._differentiable:
        for value in (low, high, high - low):
            check_fits(value, input.dtype)
    return UNIFORM.fill(input, generator, low, high)


def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with samples from the normal distribution."""
    return NORMAL.fill(input, generator, float(mean), _standard_deviation(std))


def log_normal_(input: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None) -> Tensor:
    """Fill with the exponentials of normal samples of this mean and standard deviation."""
    return LOG_NORMAL.fill(input, generator, float(mean), _positive("log_normal_", "std", std))


def exponential_(input: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with samples from the exponential distribution of this rate."""
    return EXPONENTIAL.fill(input, generator, _positive("exponential_", "lambda", lambd))


def cauchy_(input: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with samples from the Cauchy distribution."""
    return CAUCHY.fill(input, generator, float(median), _positive("cauchy_", "sigma", sigma))


class Methods:
    cauchy_ = cauchy_
    exponential_ = exponential_
    log_normal_ = log_normal_
    normal_ = normal_
    uniform_ = uniform_
