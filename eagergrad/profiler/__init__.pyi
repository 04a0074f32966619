# Written by `python -m eagergrad._stubs`. Do not edit.
"""The time that each op takes, as in `torch.profiler`."""

from eagergrad import _lazy
from eagergrad.autograd.profiler import DeviceType, ProfilerActivity, kineto_available, record_function
from eagergrad.profiler.profiler import (
    ProfilerAction, profile, schedule, supported_activities, tensorboard_trace_handler
)

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import profiler

__all__ = [
    'DeviceType', 'ProfilerAction', 'ProfilerActivity', 'kineto_available', 'profile', 'profiler', 'record_function',
    'schedule', 'supported_activities', 'tensorboard_trace_handler'
]
