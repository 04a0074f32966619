"""This family's functions in the top-level namespace."""

from eagergrad._ops.creation.constants import *
from eagergrad._ops.creation.from_data import *
from eagergrad._ops.creation.sampling import *
