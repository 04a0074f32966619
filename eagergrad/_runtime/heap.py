"""Keep freed CPU buffers in the process, where glibc would hand them back after every step.

XLA and NumPy allocate each result, and their scratch space, with `malloc`. Faulting those pages in again is up to a
third of a training step. But XLA's aligned blocks fragment the heap, so what is kept must be bounded.
"""

from __future__ import annotations

import ctypes
import functools
import math
import mmap
import os
import platform

import numpy as np

from eagergrad._runtime import policy

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8
_MADV_HUGEPAGE = 14
_MB = 2**20
_PAGE_COUNTS = "/proc/self/statm"

_most_resident = 0.0
_traffic_until_trim = math.inf  # so that faulting the pages back in stays a small part of the work
_huge_pages: range | None = None  # the addresses that have been offered them, once there is one heap


@functools.cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None)
    libc.sbrk.argtypes, libc.sbrk.restype = [ctypes.c_ssize_t], ctypes.c_size_t
    libc.madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
    return libc


@functools.cache
def retain_freed_memory() -> bool:
    """Tune `malloc` once, unless it is not glibc's or the user has tuned it. Returns whether it did."""
    global _traffic_until_trim
    tuned = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.environ.get("GLIBC_TUNABLES", "")
    if tuned or not os.path.exists(_PAGE_COUNTS) or platform.libc_ver()[0] != "glibc":
        return False
    mallopt = _libc().mallopt
    # A thread's heaps hold 64 MB each: a larger block is mapped anyway, and a pad of that size keeps empty ones.
    if not mallopt(_M_MMAP_THRESHOLD, 64 * _MB):
        mallopt(_M_MMAP_THRESHOLD, 32 * _MB)  # the limit before glibc 2.35
    mallopt(_M_TOP_PAD, 64 * _MB)
    mallopt(_M_TRIM_THRESHOLD, 256 * _MB)
    _traffic_until_trim = 0
    return True


def expect(nbytes: int) -> None:
    """Prepare for an array of this size."""
    global _huge_pages
    if nbytes >= policy.LARGE_BYTES and retain_freed_memory() and nbytes >= policy.HUGE_BYTES and _huge_pages is None:
        # Threads that have no heap yet will share one, and so reuse what NumPy, or another of them, has freed.
        _libc().mallopt(_M_ARENA_MAX, 1)
        _libc().mallopt(_M_MMAP_THRESHOLD, 256 * _MB)
        _libc().mallopt(_M_TRIM_THRESHOLD, 1024 * _MB)
        start = _libc().sbrk(0) // mmap.PAGESIZE * mmap.PAGESIZE
        _huge_pages = range(start, start)


def reserve(nbytes: int) -> None:
    """Make room for a launch's results, or raise MemoryError. Ask for huge pages there, as NumPy does for its own."""
    global _huge_pages
    np.empty(nbytes, np.uint8)
    if _huge_pages is not None and (end := _libc().sbrk(0)) != _huge_pages.stop:
        _huge_pages = range(_huge_pages.start, end)
        _libc().madvise(_huge_pages.start, len(_huge_pages), _MADV_HUGEPAGE)


def bound_retained_memory(traffic: int) -> None:
    """Hand the free pages back if the process has grown well past what it has ever used.

    `traffic` is the bytes that kernels have touched since the last call.
    """
    global _most_resident, _traffic_until_trim
    _traffic_until_trim -= traffic
    if _traffic_until_trim <= 0 and (before := _resident_bytes()) > _most_resident:
        _libc().malloc_trim(0)
        used = _resident_bytes()
        _most_resident = max(_most_resident, used * policy.MOST_RESIDENT_OVER_USED)
        _traffic_until_trim = (before - used) * policy.TRAFFIC_PER_TRIMMED_BYTE


def _resident_bytes() -> int:
    with open(_PAGE_COUNTS, "rb") as counts:
        return int(counts.read().split()[1]) * mmap.PAGESIZE
