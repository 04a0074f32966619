"""The switches of the tape, as in `torch.autograd.grad_mode`."""

from eagergrad import _lazy
from eagergrad._autograd.modes import (
    _force_original_view_tracking,  # noqa: F401
    enable_grad,
    enforce_grad_layout_policy,
    inference_mode,
    no_grad,
    set_grad_enabled,
    set_multithreading_enabled,
)

__all__ = [
    "enable_grad",
    "enforce_grad_layout_policy",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
    "set_multithreading_enabled",
]

_lazy.attach(globals())
