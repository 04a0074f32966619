"""PyTorch's switches for its kernel libraries. XLA chooses the kernels here, so most are only performance hints."""

from eagergrad import _lazy

__getattr__ = _lazy.attribute_loader(__name__)
