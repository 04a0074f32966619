"""Names for annotations."""

from eagergrad._backend.devices import device as _device

Number = int | float | bool
Device = _device | str | int | None
