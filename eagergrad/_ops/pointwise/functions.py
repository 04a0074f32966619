"""This family's functions in the top-level namespace."""

from eagergrad._ops.pointwise.arithmetic import *
from eagergrad._ops.pointwise.bessel import *
from eagergrad._ops.pointwise.bounds import *
from eagergrad._ops.pointwise.comparison import *
from eagergrad._ops.pointwise.complex_numbers import *
from eagergrad._ops.pointwise.division import *
from eagergrad._ops.pointwise.exponentials import *
from eagergrad._ops.pointwise.floats import *
from eagergrad._ops.pointwise.gamma import *
from eagergrad._ops.pointwise.gaussian import *
from eagergrad._ops.pointwise.incomplete_gamma import *
from eagergrad._ops.pointwise.logic import *
from eagergrad._ops.pointwise.masking import *
from eagergrad._ops.pointwise.powers import *
from eagergrad._ops.pointwise.rounding import *
from eagergrad._ops.pointwise.signs import *
from eagergrad._ops.pointwise.trigonometry import *
