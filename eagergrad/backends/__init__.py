"""PyTorch's switches for its kernel libraries. XLA chooses the kernels here, so most are only performance hints."""

from eagergrad import _lazy
from eagergrad.backends import _flags

_lazy.attach(globals())
_flags.add_properties(__name__, fp32_precision=_flags.fp32_precision("all"))
