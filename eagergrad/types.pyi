# Written by `python -m eagergrad._stubs`. Do not edit.
"""Names for annotations."""

from eagergrad import _lazy
from eagergrad._backend.devices import device as _device
Number = int | float | bool
Device = _device | str | int | None

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad import dtype as _dtype, layout as _layout
    from eagergrad._compat.answers import (
        FILE_LIKE as FileLike, BOOL as _bool, FLOAT as _float, INT as _int, SIZE as _size
    )

__all__ = ['Device', 'FileLike', 'Number', '_bool', '_dtype', '_float', '_int', '_layout', '_size']
