# Written by `python -m eagergrad._stubs`. Do not edit.
"""Python's `multiprocessing`, and `spawn`, as in `torch.multiprocessing`.

A CPU tensor that passes to another process moves to shared memory, whichever of the two modules sends it.
"""

import multiprocessing as _python
from multiprocessing import *
from multiprocessing import connection, context, pool, queues
from eagergrad import _lazy
from eagergrad.multiprocessing.spawn import (
    ProcessContext, ProcessException, ProcessExitedException, ProcessRaisedException, SpawnContext, spawn,
    start_processes
)
def get_all_sharing_strategies() -> set[str]:
    """What `set_sharing_strategy` accepts."""
def get_sharing_strategy() -> str:
    """What `set_sharing_strategy` last set."""
def set_sharing_strategy(new_strategy: str) -> None:
    """A performance hint, for programs that run out of open files. Here sharing raises that limit by itself."""

__all__ = [
    'Array', 'AuthenticationError', 'Barrier', 'BoundedSemaphore', 'BufferTooShort', 'Condition', 'Event',
    'JoinableQueue', 'Lock', 'Manager', 'Pipe', 'Pool', 'Process', 'ProcessContext', 'ProcessError', 'ProcessException',
    'ProcessExitedException', 'ProcessRaisedException', 'Queue', 'RLock', 'RawArray', 'RawValue', 'Semaphore',
    'SimpleQueue', 'SpawnContext', 'TimeoutError', 'Value', 'active_children', 'allow_connection_pickling',
    'connection', 'context', 'cpu_count', 'current_process', 'freeze_support', 'get_all_sharing_strategies',
    'get_all_start_methods', 'get_context', 'get_logger', 'get_sharing_strategy', 'get_start_method', 'log_to_stderr',
    'parent_process', 'pool', 'queues', 'reducer', 'set_executable', 'set_forkserver_preload', 'set_sharing_strategy',
    'set_start_method', 'spawn', 'start_processes'
]
