"""How `linear_cross_entropy` trades time for memory."""

from __future__ import annotations

import dataclasses
import re

import eagergrad

__all__ = ["LinearCrossEntropyOptions"]


@dataclasses.dataclass(slots=True, frozen=True)
class LinearCrossEntropyOptions:
    """Asks for the logits of only a chunk of rows at a time.

    batch_chunk_size: the rows in a chunk. Without it, `chunking_method` chooses: with "aspect_ratio:N", a chunk's
        logits take about an Nth of the input's memory, and None makes one chunk.
    acc_dtype: what half-precision inputs are computed in, by default float32.
    allow_retain_graph, acc_policy: hints that change nothing. The graph can always be retained.
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: eagergrad.dtype | None = None

    def __post_init__(self) -> None:
        method, size, dtype = self.chunking_method, self.batch_chunk_size, self.acc_dtype
        if method is not None and not re.fullmatch(r"auto|aspect_ratio(:0*[1-9]\d*)?", method):
            raise ValueError(f"invalid chunking_method: {method!r}")
        if size is not None and (not isinstance(size, int) or size < 1):
            raise ValueError(f"batch_chunk_size must be positive int or None, got {size!r}")
        if self.acc_policy not in ("auto", "accurate", "balanced", "compact"):
            raise ValueError(f"invalid acc_policy: {self.acc_policy!r}")
        if dtype is not None and not getattr(dtype, "is_floating_point", False):
            raise ValueError(f"acc_dtype must be a floating-point dtype or None, got {dtype!r}")
