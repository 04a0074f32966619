"""Python's `multiprocessing`, and `spawn`, as in `torch.multiprocessing`.

A CPU tensor that passes to another process moves to shared memory, whichever of the two modules sends it.
"""

import multiprocessing as _python
from multiprocessing import *
from multiprocessing import connection, context, pool, queues

from eagergrad import _lazy
from eagergrad.multiprocessing.spawn import (
    ProcessContext,
    ProcessException,
    ProcessExitedException,
    ProcessRaisedException,
    SpawnContext,
    spawn,
    start_processes,
)

__all__ = ["get_all_sharing_strategies", "get_sharing_strategy", "set_sharing_strategy"]
__all__ += _python.__all__

_strategy = "file_descriptor"


def get_all_sharing_strategies() -> set[str]:
    """What `set_sharing_strategy` accepts."""
    return {"file_descriptor", "file_system"}


def get_sharing_strategy() -> str:
    """What `set_sharing_strategy` last set."""
    return _strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """A performance hint, for programs that run out of open files. Here sharing raises that limit by itself."""
    global _strategy
    if new_strategy not in get_all_sharing_strategies():
        raise AssertionError(f"invalid sharing strategy {new_strategy!r}: expected file_descriptor or file_system")
    _strategy = new_strategy


_lazy.attach(globals())
