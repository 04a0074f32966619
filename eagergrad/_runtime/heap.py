"""Keep freed CPU buffers in the process, where glibc would hand them back after every step.

XLA and NumPy allocate each result, and their scratch space, with `malloc`. Faulting those pages in
again is up to a third of a training step.
"""

from __future__ import annotations

import ctypes
import functools
import os
import platform

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_MB = 2**20


@functools.cache
def retain_freed_memory() -> bool:
    """Tune `malloc` once, unless it is not glibc's or the user has tuned it. Returns whether it did."""
    tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if tuned or platform.system() != "Linux" or platform.libc_ver()[0] != "glibc":
        return False
    mallopt = ctypes.CDLL(None).mallopt
    # A thread's heaps hold 64 MB each: a larger block is mapped anyway, and a pad of that size keeps empty ones.
    if not mallopt(_M_MMAP_THRESHOLD, 64 * _MB):
        mallopt(_M_MMAP_THRESHOLD, 32 * _MB)  # the limit before glibc 2.35
    mallopt(_M_TOP_PAD, 64 * _MB)
    mallopt(_M_TRIM_THRESHOLD, 256 * _MB)
    return True
