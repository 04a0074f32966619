"""This family's functions in the top-level namespace."""

from eagergrad._ops.creation.constants import *
from eagergrad._ops.creation.continuous import *
from eagergrad._ops.creation.discrete import *
from eagergrad._ops.creation.from_data import *
from eagergrad._ops.creation.integers import *
from eagergrad._ops.creation.ranges import *
from eagergrad._ops.creation.seeding import *
from eagergrad._ops.creation.windows import *
