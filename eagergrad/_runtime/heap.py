"""Keep freed CPU buffers in the process, where glibc would hand them back after every step.

XLA and NumPy allocate each result, and their scratch space, with `malloc`. Faulting those pages in again is up to a
third of a training step. But XLA's aligned blocks fragment the heap, so what is kept must be bounded.
"""

from __future__ import annotations

import ctypes
import functools
import math
import os
import platform

from eagergrad._runtime import policy

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8
_MB = 2**20
_PAGE_COUNTS = "/proc/self/statm"

_most_resident = 0.0
_traffic_until_trim = math.inf  # so that faulting the pages back in stays a small part of the work


@functools.cache
def retain_freed_memory() -> bool:
    """Tune `malloc` once, unless it is not glibc's or the user has tuned it. Returns whether it did."""
    global _traffic_until_trim
    tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if tuned or not os.path.exists(_PAGE_COUNTS) or platform.libc_ver()[0] != "glibc":
        return False
    mallopt = ctypes.CDLL(None).mallopt
    # A thread's heaps hold 64 MB each: a larger block is mapped anyway, and a pad of that size keeps empty ones.
    if not mallopt(_M_MMAP_THRESHOLD, 64 * _MB):
        mallopt(_M_MMAP_THRESHOLD, 32 * _MB)  # the limit before glibc 2.35
    mallopt(_M_TOP_PAD, 64 * _MB)
    mallopt(_M_TRIM_THRESHOLD, 256 * _MB)
    _traffic_until_trim = 0
    return True


def expect(nbytes: int) -> None:
    """Prepare for an array of this size."""
    if nbytes >= policy.LARGE_BYTES and retain_freed_memory() and nbytes >= policy.HUGE_BYTES:
        # Threads that have no heap yet will share one, and so reuse what NumPy, or another of them, has freed.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def bound_retained_memory(traffic: int) -> None:
    """Hand the free pages back if the process has grown well past what it has ever used.

    `traffic` is the bytes that kernels have touched since the last call.
    """
    global _most_resident, _traffic_until_trim
    _traffic_until_trim -= traffic
    if _traffic_until_trim <= 0 and (before := _resident_bytes()) > _most_resident:
        ctypes.CDLL(None).malloc_trim(0)
        used = _resident_bytes()
        _most_resident = max(_most_resident, used * policy.MOST_RESIDENT_OVER_USED)
        _traffic_until_trim = (before - used) * policy.TRAFFIC_PER_TRIMMED_BYTE


def _resident_bytes() -> int:
    with open(_PAGE_COUNTS, "rb") as counts:
        return int(counts.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
