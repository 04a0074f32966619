"""How a row of samples is written. Nothing here depends on a framework, so PyTorch can run the same calls."""

from __future__ import annotations

import dataclasses
import functools
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from eagergrad._backend import dtypes
from eagergrad._core.layouts import memory_format

Array = np.ndarray[Any, Any]


@dataclasses.dataclass(frozen=True)
class Data:
    """A tensor argument. Floating ones require grad unless `grad` is false."""

    make: Callable[[np.random.Generator], Any]
    dtype: str = "float64"
    grad: bool = True

    def draw(self, rng: np.random.Generator) -> Array:
        dtype = getattr(dtypes, "bool_" if self.dtype == "bool" else self.dtype)
        values = np.asarray(self.make(rng))
        # Rounded to single precision, so that the same values can enter a 32-bit `jax.jit`.
        if dtype._differentiable:
            values = values.astype(np.complex64 if dtype.is_complex else np.float32)
        return values.astype(np.float32 if dtype in dtypes.HALVES else dtype._numpy)

    @property
    def requires_grad(self) -> bool:
        return self.grad and ("float" in self.dtype or "complex" in self.dtype)


def normal(*shape: int, dtype: str = "float64", grad: bool = True) -> Data:
    imaginary = 1j if "complex" in dtype else 0
    return Data(lambda rng: rng.standard_normal(shape) + imaginary * rng.standard_normal(shape), dtype, grad)


def complex_normal(*shape: int) -> Data:
    return normal(*shape, dtype="complex128")


def uniform(low: float, high: float, *shape: int, dtype: str = "float64", grad: bool = True) -> Data:
    return Data(lambda rng: rng.uniform(low, high, shape), dtype, grad)


def integers(low: int, high: int, *shape: int, dtype: str = "int64") -> Data:
    return Data(lambda rng: rng.integers(low, high, shape), dtype)


def mask(*shape: int) -> Data:
    return integers(0, 2, *shape, dtype="bool")


def values(data: Any, dtype: str | None = None, grad: bool = True) -> Data:
    return Data(lambda rng: data, dtype or np.asarray(data).dtype.name, grad)


SPECIAL_VALUES = values([0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 40.0, -40.0, np.inf, -np.inf, np.nan])


class Sample(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    smooth: bool = True
    refusal: str | None = None

    def build(self, rng: np.random.Generator, framework: Any, tensor: Callable[[Data, Array], Any]) -> tuple[Any, Any]:
        """The arguments for a framework; `tensor` makes each of its tensors, always in the same order."""

        def convert(value: Any) -> Any:
            if isinstance(value, Data):
                return tensor(value, value.draw(rng))
            if isinstance(value, dtypes.dtype | memory_format):
                return getattr(framework, repr(value).removeprefix("torch."))
            return type(value)(map(convert, value)) if isinstance(value, list | tuple) else value

        return convert(self.args), {name: convert(value) for name, value in self.kwargs.items()}


def call(*args: Any, **kwargs: Any) -> Sample:
    """A call at which the op is smooth, so that every reference applies. A row's first gets the costly checks."""
    return Sample(args, kwargs)


def special(*args: Any, **kwargs: Any) -> Sample:
    """A call at a kink, a tie, an infinity or a NaN, where only PyTorch can say what is right."""
    return Sample(args, kwargs, smooth=False)


def refused(phrase: str, *args: Any, **kwargs: Any) -> Sample:
    """A call that raises PyTorch's class of exception, with this phrase in both frameworks."""
    return Sample(args, kwargs, refusal=phrase)


class Row:
    """An op's samples.

    name: its path from the top-level namespace, such as "add", "linalg.solve" or "Tensor.view".
    via: `via(framework, function, *args, **kwargs)` makes the call, if the arguments need preparing
        (a symmetric matrix) or the results are unique only up to sign or order.
    traceable: false if the op reads values on the host, as when its result's shape depends on them.
    """

    def __init__(self, name: str, *samples: Sample, via: Callable[..., Any] | None = None, traceable: bool = True):
        self.name, self.samples, self.via, self.traceable = name, samples, via, traceable

    def function(self, framework: Any) -> Callable[..., Any]:
        target = functools.reduce(getattr, self.name.split("."), framework)
        function = target if callable(target) else target.__get__  # a property
        return function if self.via is None else functools.partial(self.via, framework, function)

    def rng(self, seed: int = 0) -> np.random.Generator:
        return np.random.default_rng([seed, zlib.crc32(self.name.encode())])
