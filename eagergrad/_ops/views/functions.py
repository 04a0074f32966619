"""This family's functions in the top-level namespace."""

from eagergrad._ops.views.copies import *
from eagergrad._ops.views.permuting import *
from eagergrad._ops.views.reinterpreting import *
from eagergrad._ops.views.reshaping import *
from eagergrad._ops.views.slicing import *
from eagergrad._ops.views.splitting import *
