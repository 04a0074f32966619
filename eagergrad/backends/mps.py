"""Apple's Metal backend, which eagergrad lacks."""

from eagergrad import _lazy
from eagergrad.mps import is_available

is_built = is_available

__getattr__ = _lazy.attribute_loader(__name__)
