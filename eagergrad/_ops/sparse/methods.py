"""This family's `Tensor` methods."""

from eagergrad._ops.sparse import conversion, writes


class Methods(conversion.Methods, writes.Methods):
    pass
