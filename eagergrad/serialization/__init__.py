"""Checkpoints in PyTorch's formats."""

from eagergrad import _lazy
from eagergrad.serialization._loading import get_unsafe_globals_in_checkpoint, load
from eagergrad.serialization._restricted import add_safe_globals, clear_safe_globals, get_safe_globals, safe_globals
from eagergrad.serialization._saving import DEFAULT_PROTOCOL, save

_lazy.attach(globals())
