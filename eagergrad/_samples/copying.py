"""Samples of copies and casts."""

from eagergrad._backend import dtypes
from eagergrad._core.layouts import memory_format
from eagergrad._samples.rows import Row, call, normal, special

ROWS = [
    Row("clone", call(normal(2, 3)), call(normal(2, 3, 2, 2), memory_format=memory_format.channels_last)),
    Row("fill", call(normal(2, 3), 1.5)),
    Row("Tensor.contiguous", call(normal(2, 3)), via=lambda torch, contiguous, x: contiguous(x.t())),
    Row("Tensor.copy_", call(normal(2, 3), normal(3)), via=lambda torch, copy_, x, source: copy_(x.clone(), source)),
    Row(
        "Tensor.to",
        call(normal(2, 3), dtypes.complex128),
        special(normal(3), dtypes.bfloat16),
        special(normal(3), dtypes.int32),
    ),
]
