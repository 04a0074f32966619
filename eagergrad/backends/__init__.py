"""PyTorch's switches for its kernel libraries. XLA chooses the kernels here, so most are only performance hints."""

from eagergrad import _lazy

_lazy.attach(globals())
