# Written by `python -m eagergrad._stubs`. Do not edit.

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import cpu_capability as get_cpu_capability

__all__ = ['get_cpu_capability']
