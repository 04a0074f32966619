# Written by `python -m eagergrad._stubs`. Do not edit.

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad.cuda import (
        empty_cache, max_memory_allocated, max_memory_reserved, mem_get_info, memory_allocated, memory_reserved,
        memory_stats, memory_summary, reset_peak_memory_stats
    )

__all__ = [
    'empty_cache', 'max_memory_allocated', 'max_memory_reserved', 'mem_get_info', 'memory_allocated', 'memory_reserved',
    'memory_stats', 'memory_summary', 'reset_peak_memory_stats'
]
