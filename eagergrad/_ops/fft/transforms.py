"""The public transforms: six kinds, each over one dim, two, or any number."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from eagergrad._autograd.op import Op
from eagergrad._core.geometry import Shape, wrap_dim
from eagergrad._ops.fft.kernels import COMPLEX, FROM_HALF, TO_HALF
from eagergrad._ops.forms import check_tensors, integers

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

Integers = int | Sequence[int] | None
F = TypeVar("F")

# The power of the number of points by which each mode divides the forward transform. The inverse gets the rest.
_FORWARD_POWER = {None: 0, "backward": 0, "ortho": 0.5, "forward": 1}


class OverOneDim(Protocol):
    def __call__(
        self, input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Tensor | None = None
    ) -> Tensor: ...


class OverDims(Protocol):
    def __call__(
        self,
        input: Tensor,
        s: Integers = None,
        dim: Integers = ...,
        norm: str | None = None,
        *,
        out: Tensor | None = None,
    ) -> Tensor: ...


def _chosen_dims(input: Tensor, dim: Integers, count: int | None) -> Shape:
    if dim is None:
        if count is not None and count > input.ndim:
            raise RuntimeError(f"Got shape with {count} values but input tensor only has {input.ndim} dimensions.")
        return tuple(range(0 if count is None else input.ndim - count, input.ndim))
    dims = integers((dim,))
    if dims and not input.ndim:
        raise IndexError(f"Dimension specified as {dims[0]} but tensor has no dimensions")
    dims = tuple(wrap_dim(each, input.ndim) for each in dims)
    if len(set(dims)) != len(dims):
        raise RuntimeError("FFT dims must be unique")
    if count not in (None, len(dims)):
        raise RuntimeError("When given, dim and shape arguments must have the same length")
    return dims


class _Kind(NamedTuple):
    op: Op
    inverse: bool

    def sizes(self, input: Tensor, dims: Shape, given: Sequence[int | None]) -> Shape:
        natural = [input.shape[dim] for dim in dims]
        if self.op is FROM_HALF:
            natural[-1] = 2 * (natural[-1] - 1)
        sizes = tuple(own if size is None else size for size, own in zip(given, natural, strict=True))
        for size in sizes:
            if size < 1:
                raise RuntimeError(f"Invalid number of data points ({size}) specified")
        return sizes

    def run(
        self, name: str, input: Tensor, given: Sequence[int | None] | None, dim: Integers, norm: str | None, out: Any
    ) -> Tensor:
        check_tensors(name, input=input)
        if self.op is TO_HALF and input.dtype.is_complex:
            raise RuntimeError(f"{name} expects a real input tensor, but got {input.dtype._label}")
        if norm not in _FORWARD_POWER:
            raise RuntimeError(f'Invalid normalization mode: "{norm}"')
        dims = _chosen_dims(input, dim, None if given is None else len(given))
        if not dims and self.op is not COMPLEX:
            raise RuntimeError(f"{name} must transform at least one axis")
        sizes = self.sizes(input, dims, given or [None] * len(dims))
        power = 1 - _FORWARD_POWER[norm] if self.inverse else _FORWARD_POWER[norm]
        return self.op(input, dims=dims, sizes=sizes, scale=math.prod(sizes) ** -power, inverse=self.inverse, out=out)


def _named(function: F, name: str, doc: str) -> F:
    for attribute, value in (("name", name), ("qualname", name), ("doc", doc), ("module", "eagergrad.fft")):
        setattr(function, f"__{attribute}__", value)
    return function


def _declare(name: str, what: str, kind: _Kind) -> tuple[OverOneDim, OverDims, OverDims]:
    def over_one(
        input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Tensor | None = None
    ) -> Tensor:
        return kind.run(name, input, (None if n is None else operator.index(n),), operator.index(dim), norm, out)

    def over(suffix: str, default: Integers, scope: str) -> OverDims:
        def function(
            input: Tensor, s: Integers = None, dim: Integers = default, norm: str | None = None, *, out: Any = None
        ) -> Tensor:
            given = None if s is None else [None if size == -1 else size for size in integers((s,))]
            return kind.run(name + suffix, input, given, dim, norm, out)

        return _named(function, name + suffix, f"{what}, over {scope}. `s` gives the signal's lengths.")

    return (
        _named(over_one, name, f"{what}, over one dim. `n` gives the signal's length."),
        over("2", (-2, -1), "two dims"),
        over("n", None, "some dims or all"),
    )


fft, fft2, fftn = _declare("fft", "The discrete Fourier transform", _Kind(COMPLEX, False))
ifft, ifft2, ifftn = _declare("ifft", "The inverse discrete Fourier transform", _Kind(COMPLEX, True))
rfft, rfft2, rfftn = _declare("rfft", "The non-negative frequencies of a real signal", _Kind(TO_HALF, False))
irfft, irfft2, irfftn = _declare("irfft", "A real signal from its non-negative frequencies", _Kind(FROM_HALF, True))
hfft, hfft2, hfftn = _declare("hfft", "The real spectrum of half a Hermitian signal", _Kind(FROM_HALF, False))
ihfft, ihfft2, ihfftn = _declare("ihfft", "Half a Hermitian signal from its real spectrum", _Kind(TO_HALF, True))
