"""Automatic mixed precision."""

from eagergrad import _lazy
from eagergrad.amp.autocast_mode import autocast, custom_bwd, custom_fwd, is_autocast_available
from eagergrad.amp.grad_scaler import GradScaler

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]
_lazy.attach(globals())
