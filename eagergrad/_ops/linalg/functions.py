"""The functions of this family, and of `fft`, in the top-level namespace."""

from eagergrad._ops.linalg.cholesky import *
from eagergrad._ops.linalg.contractions import *
from eagergrad._ops.linalg.einsum import *
from eagergrad._ops.linalg.norms import *
from eagergrad._ops.linalg.products import *
from eagergrad._ops.linalg.scaled_products import *
from eagergrad._ops.linalg.singular_values import *
from eagergrad._ops.linalg.triangular import *
from eagergrad._ops.linalg.vector_norms import *
