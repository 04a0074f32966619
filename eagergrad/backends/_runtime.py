"""Process-wide requests that XLA can honour only when it starts: determinism, and numbers of threads."""

from __future__ import annotations

import operator
import os
import re
import warnings

from eagergrad._backend import devices

_DEBUG_MODES = ("default", "warn", "error")
_DETERMINISTIC_FLAG = re.compile(r"--xla_gpu_(deterministic|exclude_nondeterministic)_ops(=(true|1))?(\s|$)")

_debug_mode, _warn_only = 0, False
_threads: dict[str, int] = {}


def require_determinism(warn_only: bool) -> None:
    """XLA's kernels for the CPU and the TPU are deterministic. Those for the GPU are only under a flag."""
    if devices.available("cuda") and not _DETERMINISTIC_FLAG.search(os.environ.get("XLA_FLAGS", "")):
        message = "For deterministic GPU kernels, start Python with XLA_FLAGS=--xla_gpu_deterministic_ops=true"
        if not warn_only:
            raise RuntimeError(message)
        warnings.warn(message, stacklevel=3)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Ask that equal inputs give equal results. It raises, or warns, if XLA was not started so that they do."""
    global _debug_mode, _warn_only
    for name, flag in (("mode", mode), ("warn_only", warn_only)):
        if not isinstance(flag, bool):
            raise TypeError(
                f"use_deterministic_algorithms(): argument '{name}' must be bool, not {type(flag).__name__}"
            )
    if mode:
        require_determinism(warn_only)
    _debug_mode, _warn_only = 0 if not mode else 1 if warn_only else 2, warn_only


def are_deterministic_algorithms_enabled() -> bool:
    """The last `mode` given to `use_deterministic_algorithms`."""
    return _debug_mode > 0


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The last `warn_only` given to `use_deterministic_algorithms`."""
    return _warn_only


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """`use_deterministic_algorithms`, as "default", "warn" or "error", or as 0, 1 or 2."""
    if not isinstance(debug_mode, int | str):
        raise TypeError(f"debug_mode must be str or int, but got {type(debug_mode)}")
    level = _DEBUG_MODES.index(debug_mode) if debug_mode in _DEBUG_MODES else debug_mode
    if level not in (0, 1, 2):
        raise RuntimeError(f"invalid value of debug_mode, expected 0, 1, 2 or one of {_DEBUG_MODES}: {debug_mode!r}")
    use_deterministic_algorithms(level != 0, warn_only=level == 1)


def get_deterministic_debug_mode() -> int:
    """0 if determinism is not asked for, 1 if its lack warns, and 2 if that raises."""
    return _debug_mode


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _remember(setter: str, count: int) -> None:
    if not hasattr(count, "__index__") or operator.index(count) < 1:
        raise RuntimeError(f"{setter} expects a positive integer, but got {count!r}")
    _threads[setter] = operator.index(count)


def set_num_threads(num: int, /) -> None:
    """A performance hint without effect here: XLA sizes its thread pool once, by the cores that the process may use."""
    _remember("set_num_threads", num)


def get_num_threads() -> int:
    """What `set_num_threads` last set, or else the number of cores that the process may use."""
    return _threads.get("set_num_threads") or _cores()


def set_num_interop_threads(num: int, /) -> None:
    """A performance hint without effect here, like `set_num_threads`."""
    _remember("set_num_interop_threads", num)


def get_num_interop_threads() -> int:
    """What `set_num_interop_threads` last set, or else the number of cores that the process may use."""
    return _threads.get("set_num_interop_threads") or _cores()
