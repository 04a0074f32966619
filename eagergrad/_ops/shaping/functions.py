"""This family's functions in the top-level namespace."""

from eagergrad._ops.shaping.diagonals import *
from eagergrad._ops.shaping.gathering import *
from eagergrad._ops.shaping.grids import *
from eagergrad._ops.shaping.joining import *
from eagergrad._ops.shaping.reordering import *
from eagergrad._ops.shaping.repeating import *
from eagergrad._ops.shaping.scattering import *
from eagergrad._ops.shaping.slice_writes import *
