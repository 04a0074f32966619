"""The op library, one package per family.

A module declares its ops, lists the public functions in `__all__`, and names the `Tensor` methods in a class
called `Methods`. The family's `functions` and `methods` modules gather those.
"""

from eagergrad import _lazy

# Libraries import the classes of operators from `torch._ops`, which is this package's name too.
_lazy.attach(globals(), dict.fromkeys(("OpOverload", "OpOverloadPacket"), "eagergrad._library.operators"))
