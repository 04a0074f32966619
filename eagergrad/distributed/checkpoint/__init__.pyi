# Written by `python -m eagergrad._stubs`. Do not edit.
"""The state of models that several ranks hold."""

from eagergrad import _lazy

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import state_dict

__all__ = ['state_dict']
