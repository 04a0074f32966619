"""The thread-local JAX configuration under which kernels run. No global flag is ever set."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import jax

from eagergrad._backend import settings

# `with x64(True):` must surround every call into JAX, or 64-bit values are silently truncated.
x64 = jax.enable_x64


@contextlib.contextmanager
def kernel_tracing(matmul_precision: str) -> Iterator[None]:
    """Trace a kernel the same way, whatever the user's own JAX code has configured."""
    with (
        x64(True),
        jax.default_matmul_precision(settings.JAX_PRECISION[matmul_precision]),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield
