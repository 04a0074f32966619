"""Signal processing."""

from eagergrad.signal import windows

__all__ = ["windows"]
