"""This family's functions in the top-level namespace."""

from eagergrad._ops.pointwise.arithmetic import *
from eagergrad._ops.pointwise.comparison import *
from eagergrad._ops.pointwise.elementary import *
