"""cuDNN's switches. `enabled`, `benchmark` and `benchmark_limit` are only performance hints.

`allow_tf32`, which is on by default, and `conv.fp32_precision` let a GPU compute float32 convolutions in TF32.
`deterministic` warns if XLA was not started with deterministic GPU kernels.
"""

import contextlib as _contextlib
import sys as _sys
from collections import abc as _abc

from eagergrad import _lazy
from eagergrad._backend import devices as _devices
from eagergrad._backend import settings as _settings
from eagergrad.backends import _flags, _runtime

enabled, benchmark, benchmark_limit, deterministic = True, False, None, False


class _Convolutions:
    __slots__ = ()
    fp32_precision = _flags.fp32_precision("conv")


class _Recurrences:
    """It only permits: recurrent layers follow the switch of matrix products."""

    __slots__ = ()
    fp32_precision = _flags.fp32_precision("rnn")


conv, rnn = _Convolutions(), _Recurrences()


def _allow_tf32(module: object, allowed: bool) -> None:
    if not isinstance(allowed, bool):
        raise RuntimeError(f"allow_tf32 expects a bool, but got {type(allowed).__name__}")
    conv.fp32_precision = rnn.fp32_precision = "tf32" if allowed else "none"


def is_available() -> bool:
    """Whether JAX finds a GPU, on which XLA uses cuDNN."""
    return bool(_devices.available("cuda"))


def version() -> None:
    """None, as where there is no cuDNN: JAX does not say which version it loaded."""


@_contextlib.contextmanager
def flags(
    enabled: bool = False,
    benchmark: bool = False,
    benchmark_limit: int = 10,
    deterministic: bool = False,
    allow_tf32: bool = True,
    fp32_precision: str = "none",
) -> _abc.Iterator[None]:
    """Set the switches for the length of a block."""
    values = locals()
    with _settings.switches_restored(), _flags.overridden(_sys.modules[__name__], **values):
        yield


_lazy.attach(globals())
_flags.guard(__name__, deterministic=lambda: _runtime.require_determinism(warn_only=True))
_flags.add_properties(
    __name__,
    allow_tf32=property(lambda _: conv.fp32_precision == "tf32", _allow_tf32),
    fp32_precision=_flags.fp32_precision("cudnn"),
)
