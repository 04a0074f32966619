"""Differentiation, as in `torch.autograd`."""

from eagergrad import _lazy
from eagergrad._autograd.anomaly import detect_anomaly, set_detect_anomaly
from eagergrad._autograd.backward import backward, grad
from eagergrad._autograd.function import Function
from eagergrad._autograd.modes import (
    _force_original_view_tracking,
    enable_grad,
    enforce_grad_layout_policy,
    inference_mode,
    is_multithreading_enabled,
    is_view_replay_enabled,
    no_grad,
    set_grad_enabled,
    set_multithreading_enabled,
)
from eagergrad._autograd.saved import SavedTensor
from eagergrad._overrides.functions import publish as _publish

# These functions hide the modules that they come from, which works only if the modules load first.
from eagergrad.autograd.gradcheck import gradcheck, gradgradcheck
from eagergrad.autograd.variable import Variable, variable

__all__ = [
    "Function",
    "SavedTensor",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "enforce_grad_layout_policy",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "is_multithreading_enabled",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
    "set_multithreading_enabled",
    "variable",
]

_publish(globals(), ["backward", "grad"])

_PROFILING = ["DeviceType", "ProfilerActivity", "_profiler_enabled", "kineto_available"]
_OVERRIDES = ["handle_torch_function", "has_torch_function", "is_tensor_like"]
_lazy.attach(
    globals(),
    dict.fromkeys(_PROFILING, "eagergrad.autograd.profiler") | dict.fromkeys(_OVERRIDES, "eagergrad.overrides"),
)
