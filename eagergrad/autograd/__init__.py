"""Differentiation, as in `torch.autograd`."""

from eagergrad._autograd.anomaly import detect_anomaly, set_detect_anomaly
from eagergrad._autograd.backward import backward, grad
from eagergrad._autograd.function import Function
from eagergrad._autograd.modes import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = [
    "Function",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "grad",
    "inference_mode",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]
