"""This family's functions in the top-level namespace."""

from eagergrad._ops.shaping.joining import *
