"""Names for annotations."""

from eagergrad import _lazy
from eagergrad._backend.devices import device as _device

Number = int | float | bool
Device = _device | str | int | None

_lazy.attach(globals())
