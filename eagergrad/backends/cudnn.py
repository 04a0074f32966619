"""cuDNN's switches. `enabled`, `benchmark` and `benchmark_limit` are only performance hints.

`allow_tf32` only permits: convolutions follow `set_float32_matmul_precision`. `deterministic` warns if XLA was not
started with deterministic GPU kernels.
"""

import contextlib as _contextlib
import sys as _sys

from eagergrad import _lazy
from eagergrad._backend import devices as _devices
from eagergrad.backends import _flags, _runtime

enabled, benchmark, benchmark_limit, deterministic, allow_tf32 = True, False, None, False, True


def is_available() -> bool:
    """Whether JAX finds a GPU, on which XLA uses cuDNN."""
    return bool(_devices.available("cuda"))


def version() -> None:
    """None, as where there is no cuDNN: JAX does not say which version it loaded."""


def flags(
    enabled: bool = False,
    benchmark: bool = False,
    benchmark_limit: int = 10,
    deterministic: bool = False,
    allow_tf32: bool = True,
) -> _contextlib.AbstractContextManager[None]:
    """Set the switches for the length of a block."""
    return _flags.overridden(_sys.modules[__name__], **locals())


_lazy.attach(globals())
_flags.guard(__name__, deterministic=lambda: _runtime.require_determinism(warn_only=True))
