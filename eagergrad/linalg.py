"""Norms, solves and factorisations of matrices and batches of them."""

from eagergrad import _lazy
from eagergrad._ops.linalg.cholesky import cholesky_ex
from eagergrad._ops.linalg.cholesky import linalg_cholesky as cholesky
from eagergrad._ops.linalg.contractions import linalg_cross as cross
from eagergrad._ops.linalg.contractions import vecdot
from eagergrad._ops.linalg.determinants import linalg_det as det
from eagergrad._ops.linalg.determinants import linalg_slogdet as slogdet
from eagergrad._ops.linalg.eigen import eig, eigh, eigvals, eigvalsh
from eagergrad._ops.linalg.ldl import ldl_factor, ldl_factor_ex, ldl_solve
from eagergrad._ops.linalg.least_squares import cond, lstsq, matrix_rank, pinv
from eagergrad._ops.linalg.lu import linalg_lu as lu
from eagergrad._ops.linalg.lu import linalg_lu_solve as lu_solve
from eagergrad._ops.linalg.lu import lu_factor, lu_factor_ex
from eagergrad._ops.linalg.matrices import LinAlgError
from eagergrad._ops.linalg.norms import linalg_norm as norm
from eagergrad._ops.linalg.norms import matrix_norm
from eagergrad._ops.linalg.powers import linalg_diagonal as diagonal
from eagergrad._ops.linalg.powers import linalg_vander as vander
from eagergrad._ops.linalg.powers import matrix_exp, matrix_power
from eagergrad._ops.linalg.products import matmul, multi_dot
from eagergrad._ops.linalg.qr import householder_product
from eagergrad._ops.linalg.qr import linalg_qr as qr
from eagergrad._ops.linalg.singular_values import linalg_svd as svd
from eagergrad._ops.linalg.singular_values import svdvals
from eagergrad._ops.linalg.solves import inv, inv_ex, solve, solve_ex, tensorinv, tensorsolve
from eagergrad._ops.linalg.triangular import solve_triangular
from eagergrad._ops.linalg.vector_norms import vector_norm
from eagergrad._overrides.functions import publish as _publish

__all__ = [
    "LinAlgError",
    "cholesky",
    "cholesky_ex",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "householder_product",
    "inv",
    "inv_ex",
    "ldl_factor",
    "ldl_factor_ex",
    "ldl_solve",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "matmul",
    "matrix_exp",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "multi_dot",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensorinv",
    "tensorsolve",
    "vander",
    "vecdot",
    "vector_norm",
]

_publish(globals())
_lazy.attach(globals())
