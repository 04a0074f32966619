# Written by `python -m eagergrad._stubs`. Do not edit.

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import hint as mark, hint_block as range, hint as range_pop, hint as range_push

__all__ = ['mark', 'range', 'range_pop', 'range_push']
