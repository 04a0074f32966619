# Written by `python -m eagergrad._stubs`. Do not edit.
"""Differentiation, as in `torch.autograd`."""

from eagergrad import _lazy
from eagergrad._autograd.anomaly import detect_anomaly, set_detect_anomaly
from eagergrad._autograd.backward import backward, grad
from eagergrad._autograd.function import Function
from eagergrad._autograd.modes import (
    _force_original_view_tracking, enable_grad, enforce_grad_layout_policy, inference_mode, is_multithreading_enabled,
    is_view_replay_enabled, no_grad, set_grad_enabled, set_multithreading_enabled
)
from eagergrad._autograd.saved import SavedTensor
from eagergrad._overrides.functions import publish as _publish
from eagergrad.autograd.gradcheck import gradcheck, gradgradcheck
from eagergrad.autograd.variable import Variable, variable

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import anomaly_mode, forward_ad, function, functional, grad_mode, graph, profiler, profiler_util
    from eagergrad.autograd.profiler import DeviceType, ProfilerActivity, _profiler_enabled, kineto_available
    from eagergrad.overrides import handle_torch_function, has_torch_function, is_tensor_like

__all__ = [
    'DeviceType', 'Function', 'ProfilerActivity', 'SavedTensor', 'Variable', '_force_original_view_tracking',
    '_profiler_enabled', 'anomaly_mode', 'backward', 'detect_anomaly', 'enable_grad', 'enforce_grad_layout_policy',
    'forward_ad', 'function', 'functional', 'grad', 'grad_mode', 'gradcheck', 'gradgradcheck', 'graph',
    'handle_torch_function', 'has_torch_function', 'inference_mode', 'is_multithreading_enabled', 'is_tensor_like',
    'is_view_replay_enabled', 'kineto_available', 'no_grad', 'profiler', 'profiler_util', 'set_detect_anomaly',
    'set_grad_enabled', 'set_multithreading_enabled', 'variable'
]
