"""This family's functions in the top-level namespace."""

from eagergrad._ops.linalg.products import *
