"""The thread-local JAX configuration under which kernels run. No global flag is ever set."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import jax

from eagergrad._backend import settings

# `with x64(True):` must surround every call into JAX, or 64-bit values are silently truncated.
x64 = jax.enable_x64


class _Tracing(threading.local):
    convolution_precision: str | None = None  # of the kernel that is being traced


_tracing = _Tracing()


@contextlib.contextmanager
def kernel_tracing(matmul_precision: str, convolution_precision: str | None = None) -> Iterator[None]:
    """Trace a kernel the same way, whatever the user's own JAX code has configured."""
    outer, _tracing.convolution_precision = _tracing.convolution_precision, convolution_precision
    try:
        with (
            x64(True),
            jax.default_matmul_precision(settings.JAX_PRECISION[matmul_precision]),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
        ):
            yield
    finally:
        _tracing.convolution_precision = outer


@contextlib.contextmanager
def convolution_precision() -> Iterator[None]:
    """A block or a decorator, inside a kernel. Its products count as a convolution, however they are computed."""
    wanted = _tracing.convolution_precision
    with jax.default_matmul_precision(settings.JAX_PRECISION[wanted]) if wanted else contextlib.nullcontext():
        yield
