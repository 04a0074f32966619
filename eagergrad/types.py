"""Names for annotations."""

from eagergrad import _lazy
from eagergrad._backend.devices import device as _device

Number = int | float | bool
Device = _device | str | int | None

__getattr__ = _lazy.attribute_loader(__name__)
