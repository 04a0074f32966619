"""Apple's Metal backend, which eagergrad lacks."""

from eagergrad import _lazy
from eagergrad.mps import is_available

is_built = is_available

_lazy.attach(globals())
