"""oneDNN's switches. They are only performance hints: XLA's CPU kernels are always deterministic."""

import contextlib as _contextlib
import sys as _sys

from eagergrad import _lazy
from eagergrad.backends import _flags

enabled, deterministic = True, False


def is_available() -> bool:
    """False: eagergrad has no tensors in oneDNN's layout."""
    return False


def flags(enabled: bool = False, deterministic: bool = False) -> _contextlib.AbstractContextManager[None]:
    """Set the switches for the length of a block."""
    return _flags.overridden(_sys.modules[__name__], **locals())


_lazy.attach(globals())
_flags.guard(__name__)
