# Written by `python -m eagergrad._stubs`. Do not edit.

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad.cuda import Event, Stream

__all__ = ['Event', 'Stream']
