"""Point a warning at the user's line."""

from __future__ import annotations

import sys
from typing import Any


def caller_level() -> int:
    """The `stacklevel` of the nearest frame outside eagergrad, as seen by the function that calls this."""
    frame: Any = sys._getframe(1)
    level = 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("eagergrad."):
        frame, level = frame.f_back, level + 1
    return level
