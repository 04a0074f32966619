"""This family's `Tensor` methods."""


class Methods:
    pass
