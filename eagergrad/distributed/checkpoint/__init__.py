"""The state of models that several ranks hold."""

from eagergrad import _lazy

_lazy.attach(globals())
