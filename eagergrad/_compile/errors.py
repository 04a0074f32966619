"""Why a call cannot be compiled."""

from __future__ import annotations

import os
import traceback

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Uncompilable(RuntimeError):
    """The message completes "it runs eagerly, because ..."."""


class StateChanged(Uncompilable):
    """The step changed watched Python state. A first step often does, as when an optimiser makes its buffers."""


def explain(error: Exception) -> str:
    """The reason, with the user's line if the error came from one."""
    if isinstance(error, Uncompilable):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame
        for frame in frames
        if not frame.filename.startswith(_PACKAGE) and f"{os.sep}jax{os.sep}" not in frame.filename
    ]
    place = f"{own[-1].filename}:{own[-1].lineno} (`{own[-1].line}`)" if own else "it"
    return f"{place} cannot be traced: {str(error).partition(chr(10))[0]}"
