"""The older home of `func.functional_call`."""

from eagergrad import _lazy
from eagergrad.func import functional_call

__all__ = ["functional_call"]

__getattr__ = _lazy.attribute_loader(__name__)
