"""This family's `Tensor` methods."""

from eagergrad._ops.nn import rectifiers, softmax


class Methods(rectifiers.Methods, softmax.Methods):
    pass
