"""Storages, with the older classes that each stand for one dtype."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from eagergrad import _lazy
from eagergrad._backend import dtypes
from eagergrad._ops.creation.arguments import FactoryOptions, Request
from eagergrad._tensor import raw_bytes
from eagergrad._tensor.storages import TypedStorage, UntypedStorage, legacy_class

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["TypedStorage", "UntypedStorage"]

BFloat16Storage, HalfStorage = legacy_class(dtypes.bfloat16), legacy_class(dtypes.float16)
FloatStorage, DoubleStorage = legacy_class(dtypes.float32), legacy_class(dtypes.float64)
ComplexFloatStorage, ComplexDoubleStorage = legacy_class(dtypes.complex64), legacy_class(dtypes.complex128)
BoolStorage, ByteStorage, CharStorage = map(legacy_class, (dtypes.bool_, dtypes.uint8, dtypes.int8))
ShortStorage, IntStorage, LongStorage = map(legacy_class, (dtypes.int16, dtypes.int32, dtypes.int64))
Storage = FloatStorage


def from_file(
    filename: str, shared: bool | None = None, size: int | None = 0, **options: Unpack[FactoryOptions]
) -> Tensor:
    """A CPU tensor of a file's first `size` elements. With `shared`, writes to it reach the file."""
    options["device"] = options.get("device") or "cpu"
    request = Request("from_file", options)
    if request.device.type != "cpu":
        raise RuntimeError(f"from_file makes only CPU tensors, but got device={request.device}")
    return request.finish(raw_bytes.from_file(filename, bool(shared), size or 0, request.dtype))


_lazy.attach(globals())
