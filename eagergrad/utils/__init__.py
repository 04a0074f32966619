"""Utilities, as in `torch.utils`. Each submodule loads on first use."""

from eagergrad import _lazy

__getattr__ = _lazy.attribute_loader(__name__)
