"""Process-wide settings that change what a kernel computes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass

from eagergrad._backend import dtypes

JAX_PRECISION = {"highest": "highest", "high": "tensorfloat32", "medium": "bfloat16"}


@dataclass(frozen=True, eq=False)
class Settings:
    """Part of every kernel's cache key, and interned so that it hashes by identity."""

    default_dtype: dtypes.dtype
    matmul_precision: str
    gpu_convolution_precision: str

    def precisions(self, device_type: str) -> tuple[str, str]:
        """Those of float32 matrix products and convolutions. Only a GPU has a separate switch for the second."""
        return self.matmul_precision, self.gpu_convolution_precision if device_type == "cuda" else self.matmul_precision


_interned = functools.cache(Settings)
current = _interned(dtypes.float32, "highest", "high")
# PyTorch's `fp32_precision` switches. With "none", the last three inherit from "cudnn", and that from "all".
# None is the same, but gives "tf32" if there is nothing to inherit.
_FIRST_SWITCHES = {"all": "none", "cudnn": "none", "matmul": "none", "conv": None, "rnn": None}
_switches = dict(_FIRST_SWITCHES)


def get_default_dtype() -> dtypes.dtype:
    """The dtype of Python floats, and of factories that are given none."""
    return current.default_dtype


def set_default_dtype(d: dtypes.dtype, /) -> None:
    """Choose the dtype of Python floats, and of factories that are given none."""
    global current
    if not isinstance(d, dtypes.dtype) or not d.is_floating_point:
        raise TypeError("only floating-point types are supported as the default type")
    if d in dtypes.FLOAT8:
        raise TypeError(f"{d} cannot be the default type, since most ops do not take it")
    current = _interned(d, current.matmul_precision, current.gpu_convolution_precision)


def get_float32_matmul_precision() -> str:
    """One of "highest", "high" and "medium"."""
    return current.matmul_precision


def set_float32_matmul_precision(precision: str) -> None:
    """Let accelerators multiply float32 matrices in TF32 ("high") or bfloat16 ("medium")."""
    if precision not in JAX_PRECISION:
        raise ValueError(f"precision must be one of {', '.join(JAX_PRECISION)}, but got {precision!r}")
    _choose("matmul", "ieee" if precision == "highest" else "tf32", precision)


def fp32_precision(switch: str) -> str:
    """What holds for one of PyTorch's `fp32_precision` switches: its own value, or else the one it inherits."""
    own = _switches[switch]
    if own not in ("none", None) or switch == "all":
        return own or "none"
    inherited = fp32_precision("all" if switch == "cudnn" else "cudnn")
    if inherited == "bf16":  # which only PyTorch's CPU kernels take
        return "none"
    return "tf32" if own is None and inherited == "none" and _switches["all"] != "bf16" else inherited


def set_fp32_precision(switch: str, precision: str) -> None:
    if precision not in ("none", "ieee", "tf32", "bf16"):
        raise RuntimeError(f"Unknown precision: {precision}")
    if precision == "bf16" and switch != "all":
        raise RuntimeError("backend 'cuda' does not support precision 'bf16'")
    _choose(switch, precision, "high" if switch == "matmul" else current.matmul_precision)


def _choose(switch: str, precision: str | None, reduced: str) -> None:
    """`reduced` is what matrix products take if they may round, unless it is "highest"."""
    global current
    _switches[switch] = precision
    matmul = "highest" if fp32_precision("matmul") != "tf32" else "high" if reduced == "highest" else reduced
    current = _interned(current.default_dtype, matmul, "high" if fp32_precision("conv") == "tf32" else "highest")


@contextlib.contextmanager
def switches_restored() -> Iterator[None]:
    """Undo the block's changes of precision."""
    before, matmul = dict(_switches), current.matmul_precision
    try:
        yield
    finally:
        _switches.update(before)
        _choose("all", before["all"], matmul)
