"""The aliases that libraries annotate sizes with."""

from eagergrad import _lazy

_size_any_t = int | tuple[int, ...]
_size_1_t = int | tuple[int]
_size_2_t = int | tuple[int, int]
_size_3_t = int | tuple[int, int, int]
_size_4_t = int | tuple[int, int, int, int]

_lazy.attach(globals())
