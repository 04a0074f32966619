"""Norms, solves and factorisations of matrices and batches of them."""

from eagergrad import _lazy
from eagergrad._ops.linalg.cholesky import cholesky_ex
from eagergrad._ops.linalg.cholesky import linalg_cholesky as cholesky
from eagergrad._ops.linalg.contractions import linalg_cross as cross
from eagergrad._ops.linalg.contractions import vecdot
from eagergrad._ops.linalg.matrices import LinAlgError
from eagergrad._ops.linalg.norms import linalg_norm as norm
from eagergrad._ops.linalg.norms import matrix_norm
from eagergrad._ops.linalg.products import matmul, multi_dot
from eagergrad._ops.linalg.singular_values import linalg_svd as svd
from eagergrad._ops.linalg.singular_values import svdvals
from eagergrad._ops.linalg.triangular import solve_triangular
from eagergrad._ops.linalg.vector_norms import vector_norm

__all__ = [
    "LinAlgError",
    "cholesky",
    "cholesky_ex",
    "cross",
    "matmul",
    "matrix_norm",
    "multi_dot",
    "norm",
    "solve_triangular",
    "svd",
    "svdvals",
    "vecdot",
    "vector_norm",
]

__getattr__ = _lazy.attribute_loader(__name__)
