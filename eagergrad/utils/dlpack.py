"""Exchange tensors with other libraries, as in `torch.utils.dlpack`."""

from eagergrad import _lazy
from eagergrad._bridge.dlpack import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]

_lazy.attach(globals())
