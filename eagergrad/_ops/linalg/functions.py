"""The functions of this family, and of `fft`, in the top-level namespace."""

from eagergrad._ops.fft.short_time import *
from eagergrad._ops.linalg.cholesky import *
from eagergrad._ops.linalg.contractions import *
from eagergrad._ops.linalg.determinants import *
from eagergrad._ops.linalg.einsum import *
from eagergrad._ops.linalg.least_squares import *
from eagergrad._ops.linalg.low_rank import *
from eagergrad._ops.linalg.lu import *
from eagergrad._ops.linalg.norms import *
from eagergrad._ops.linalg.powers import *
from eagergrad._ops.linalg.products import *
from eagergrad._ops.linalg.qr import *
from eagergrad._ops.linalg.scaled_products import *
from eagergrad._ops.linalg.singular_values import *
from eagergrad._ops.linalg.solves import *
from eagergrad._ops.linalg.triangular import *
from eagergrad._ops.linalg.vector_norms import *
