"""The state of models that several ranks hold."""

from eagergrad import _lazy

__getattr__ = _lazy.attribute_loader(__name__)
