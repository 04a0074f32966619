"""Helpers for tests, as in `torch.testing`."""

from eagergrad import _lazy
from eagergrad.testing._closeness import assert_allclose, assert_close
from eagergrad.testing._making import make_tensor

__all__ = ["assert_allclose", "assert_close", "make_tensor"]

_lazy.attach(globals())
