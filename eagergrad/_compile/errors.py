"""Why a call cannot be compiled."""

from __future__ import annotations

import os
import traceback

# How the file names of eagergrad's own code start. The second is for code that it generates.
_OWN_FILES = (os.path.dirname(os.path.dirname(__file__)) + os.sep, "<eagergrad")


class Uncompilable(RuntimeError):
    """The message completes "it runs eagerly, because ..."."""


class StateChanged(Uncompilable):
    """The step changed watched Python state. A first step often does, as when an optimiser makes its buffers."""


def explain(error: Exception) -> str:
    """The reason, with the user's line if the error came from one."""
    if isinstance(error, Uncompilable):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    users = [
        frame
        for frame in frames
        if not frame.filename.startswith(_OWN_FILES) and f"{os.sep}jax{os.sep}" not in frame.filename
    ]
    place = f"{users[-1].filename}:{users[-1].lineno} (`{users[-1].line}`)" if users else "it"
    return f"{place} cannot be traced: {str(error).partition(chr(10))[0]}"
