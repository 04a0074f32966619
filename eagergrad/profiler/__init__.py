"""The time that each op takes, as in `torch.profiler`."""

from eagergrad import _lazy
from eagergrad.autograd.profiler import DeviceType, ProfilerActivity, kineto_available, record_function
from eagergrad.profiler.profiler import (
    ProfilerAction,
    profile,
    schedule,
    supported_activities,
    tensorboard_trace_handler,
)

__all__ = [
    "DeviceType",
    "ProfilerAction",
    "ProfilerActivity",
    "kineto_available",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]

_lazy.attach(globals())
