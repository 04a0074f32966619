"""The types of the functions that are made once for each rank or kind. Only type checkers import this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, overload

from eagergrad._ops.nn.arguments import Sizes

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


class Convolution(Protocol):
    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = ...,
        stride: Sizes = ...,
        padding: Sizes | str = ...,
        dilation: Sizes = ...,
        groups: int = ...,
    ) -> Tensor: ...


class TransposedConvolution(Protocol):
    def __call__(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = ...,
        stride: Sizes = ...,
        padding: Sizes = ...,
        output_padding: Sizes = ...,
        groups: int = ...,
        dilation: Sizes = ...,
    ) -> Tensor: ...


class AveragePool(Protocol):
    def __call__(
        self,
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = ...,
        padding: Sizes = ...,
        ceil_mode: bool = ...,
        count_include_pad: bool = ...,
        divisor_override: int | None = ...,
        *,
        out: Tensor | None = ...,
    ) -> Tensor: ...


class AdaptiveAveragePool(Protocol):
    def __call__(self, input: Tensor, output_size: Any) -> Tensor: ...


class PowerPool(Protocol):
    def __call__(
        self, input: Tensor, norm_type: float, kernel_size: Sizes, stride: Sizes | None = ..., ceil_mode: bool = ...
    ) -> Tensor: ...


class MaxPool(Protocol):
    @overload
    def __call__(
        self,
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = ...,
        padding: Sizes = ...,
        dilation: Sizes = ...,
        ceil_mode: bool = ...,
        return_indices: Literal[False] = ...,
    ) -> Tensor: ...
    @overload
    def __call__(
        self,
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = ...,
        padding: Sizes = ...,
        dilation: Sizes = ...,
        ceil_mode: bool = ...,
        *,
        return_indices: Literal[True],
    ) -> tuple[Tensor, Tensor]: ...
    @overload
    def __call__(
        self,
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = ...,
        padding: Sizes = ...,
        dilation: Sizes = ...,
        ceil_mode: bool = ...,
        return_indices: bool = ...,
    ) -> Any: ...


class AdaptiveMaxPool(Protocol):
    @overload
    def __call__(self, input: Tensor, output_size: Any, return_indices: Literal[False] = ...) -> Tensor: ...
    @overload
    def __call__(self, input: Tensor, output_size: Any, *, return_indices: Literal[True]) -> tuple[Tensor, Tensor]: ...
    @overload
    def __call__(self, input: Tensor, output_size: Any, return_indices: bool = ...) -> Any: ...


class FractionalMaxPool(Protocol):
    @overload
    def __call__(
        self,
        input: Tensor,
        kernel_size: Sizes,
        output_size: Sizes | None = ...,
        output_ratio: float | Sequence[float] | None = ...,
        return_indices: Literal[False] = ...,
        _random_samples: Tensor | None = ...,
    ) -> Tensor: ...
    @overload
    def __call__(
        self,
        input: Tensor,
        kernel_size: Sizes,
        output_size: Sizes | None = ...,
        output_ratio: float | Sequence[float] | None = ...,
        *,
        return_indices: Literal[True],
        _random_samples: Tensor | None = ...,
    ) -> tuple[Tensor, Tensor]: ...
    @overload
    def __call__(
        self,
        input: Tensor,
        kernel_size: Sizes,
        output_size: Sizes | None = ...,
        output_ratio: float | Sequence[float] | None = ...,
        return_indices: bool = ...,
        _random_samples: Tensor | None = ...,
    ) -> Any: ...


class MaxUnpool(Protocol):
    def __call__(
        self,
        input: Tensor,
        indices: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = ...,
        padding: Sizes = ...,
        output_size: Sequence[int] | None = ...,
    ) -> Tensor: ...


class Dropout(Protocol):
    def __call__(self, input: Tensor, p: float, train: bool) -> Tensor: ...
