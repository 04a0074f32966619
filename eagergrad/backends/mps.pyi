# Written by `python -m eagergrad._stubs`. Do not edit.
"""Apple's Metal backend, which eagergrad lacks."""

from eagergrad import _lazy
from eagergrad.mps import is_available
is_built = is_available

__all__ = ['is_available', 'is_built']
