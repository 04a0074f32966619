"""`compile`, and what code asks about it."""

from eagergrad import _lazy
from eagergrad._compile import compile
from eagergrad._compile.scope import is_compiling

__all__ = ["compile", "is_compiling"]

_lazy.attach(globals())
