"""Debugging aids, as in `torch.autograd.anomaly_mode`."""

from eagergrad import _lazy
from eagergrad._autograd.anomaly import detect_anomaly, set_detect_anomaly

__all__ = ["detect_anomaly", "set_detect_anomaly"]

_lazy.attach(globals())
