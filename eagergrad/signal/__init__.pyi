# Written by `python -m eagergrad._stubs`. Do not edit.
"""Signal processing."""

from eagergrad.signal import windows

__all__ = ['windows']
