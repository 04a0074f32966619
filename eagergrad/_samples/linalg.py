"""Samples of products and norms."""

import math

from eagergrad._backend import dtypes
from eagergrad._samples.rows import Row, call, complex_normal, integers, mask, normal, refused, special, values

VECTOR, WIDE, TALL, SQUARE = normal(3), normal(2, 3), normal(3, 2), normal(2, 2)
COMPLEX_VECTOR, COMPLEX_WIDE, COMPLEX_TALL = complex_normal(3), complex_normal(2, 3), complex_normal(3, 2)
ZEROS_AND_TIES = values([[0.0, 0.0, 0.0], [2.0, -2.0, 0.0]])

_PRODUCTS = [
    Row(
        "matmul",
        call(normal(2, 3, 4), normal(4, 2)),
        call(COMPLEX_VECTOR, complex_normal(2, 3, 2)),
        call(normal(2, 1, 2, 3), normal(2, 3, 2)),
        call(normal(2, 2, 3), VECTOR),
        call(VECTOR, VECTOR),
        call(normal(2, 2, 0), normal(0, 2)),
        refused("same dtype", SQUARE, normal(2, 2, dtype="float32")),
    ),
    Row("mm", call(WIDE, TALL), refused("cannot be multiplied (2x3 and 2x3)", WIDE, WIDE)),
    Row(
        "bmm",
        call(complex_normal(2, 2, 3), complex_normal(2, 3, 2)),
        refused("to be: [2, 3] but got: [1, 3]", normal(2, 2, 3), normal(1, 3, 2)),
    ),
    Row("mv", call(WIDE, VECTOR), refused("size mismatch", TALL, VECTOR)),
    Row("dot", call(COMPLEX_VECTOR, COMPLEX_VECTOR), refused("1D tensors expected", WIDE, VECTOR)),
    Row("vdot", call(COMPLEX_VECTOR, COMPLEX_VECTOR), refused("inconsistent tensor size", VECTOR, normal(2))),
    Row("linalg.multi_dot", call([VECTOR, TALL, WIDE, TALL]), refused("at least 2 tensors", [WIDE])),
    Row("chain_matmul", call(WIDE, TALL, WIDE)),
    Row(
        "addmm",
        call(complex_normal(2, 2), COMPLEX_WIDE, COMPLEX_TALL, beta=0.5j, alpha=2 - 1j),
        call(normal(2), WIDE, TALL),
        special(values([math.nan, math.inf]), WIDE, TALL, beta=0),
        refused("must match the existing size", VECTOR, WIDE, TALL),
    ),
    Row("addmv", call(normal(2), WIDE, VECTOR, beta=0.5, alpha=2)),
    Row("baddbmm", call(normal(2, 2, 2), normal(2, 2, 3), normal(2, 3, 2), alpha=0.5)),
    Row("addbmm", call(complex_normal(2, 2), complex_normal(2, 2, 3), complex_normal(2, 3, 2), beta=2)),
    Row(
        "addr",
        call(COMPLEX_WIDE, complex_normal(2), COMPLEX_VECTOR, alpha=1j),
        call(mask(2, 3), mask(2), mask(3)),
        refused("must not be a floating point", integers(0, 5, 2, 3), integers(0, 5, 2), integers(0, 5, 3), alpha=0.5),
    ),
    Row("outer", call(COMPLEX_VECTOR, normal(2)), refused("Expected 1-D argument", WIDE, VECTOR)),
    Row("ger", call(VECTOR, VECTOR)),
    Row("inner", call(WIDE, WIDE), call(normal(), WIDE), refused("last dimension must match", WIDE, TALL)),
    Row("kron", call(WIDE, normal(2)), call(normal(), SQUARE)),
    Row(
        "tensordot",
        call(normal(2, 3, 4), TALL, ([1, 0], [0, 1])),
        call(WIDE, normal(1, 2), 1),
        call(WIDE, WIDE),
        call(VECTOR, VECTOR, 0),
        refused("contracted dimensions need to match", WIDE, WIDE, 1),
    ),
    Row("linalg.vecdot", call(COMPLEX_WIDE, COMPLEX_VECTOR)),
    Row("cross", call(COMPLEX_TALL, COMPLEX_TALL)),
    Row("linalg.cross", call(WIDE, normal(1, 3)), refused("must have length 3", TALL, TALL)),
    Row(
        "einsum",
        call("bij,bkj->kbi", complex_normal(2, 2, 3), complex_normal(1, 4, 3)),
        call("...i,ij,jk", normal(2, 2, 3), TALL, WIDE),
        call("iij,kl->l", normal(2, 2, 3), WIDE),
        call(normal(2, 2, 3), [0, 0, ...]),
        refused("does not broadcast with previously seen size 3", "ij,j", WIDE, normal(2)),
        refused("expected scalar type Double but found Float", "i,i", VECTOR, normal(3, dtype="float32")),
    ),
]
_NORMS = [
    Row(
        "linalg.vector_norm",
        call(COMPLEX_WIDE, 3, 1),
        call(normal(2, 3, dtype="float16"), dim=0, keepdim=True, dtype=dtypes.float32),
        *(special(ZEROS_AND_TIES, order, 1) for order in (2, 1, 0.5, 0, -1, math.inf, -math.inf)),
        refused("Expected a floating point or complex", integers(0, 5, 3)),
        refused("does not have an identity", normal(0), math.inf),
    ),
    Row("norm", call(WIDE), call(COMPLEX_WIDE, 1, 0), call(WIDE, "nuc"), special(values([0.0, 0.0, 0.0]))),
    Row("linalg.norm", call(WIDE, 1), call(WIDE, 1, 1), refused("must be 1D or 2D", normal(2, 2, 3), 2)),
    Row(
        "linalg.matrix_norm",
        call(normal(2, 2, 3), -2, (2, 0), True),
        call(WIDE, math.inf),
        call(COMPLEX_WIDE),
        refused("not supported", WIDE, 3),
    ),
    Row("frobenius_norm", call(WIDE, (0, 1))),
    Row("nuclear_norm", call(WIDE)),
    Row("dist", call(WIDE, VECTOR, 1.5)),
    Row(
        "cdist",
        call(normal(2, 2, 3), WIDE, 3),
        call(WIDE, WIDE, compute_mode="use_mm_for_euclid_dist"),
        *(special(ZEROS_AND_TIES, ZEROS_AND_TIES, order) for order in (2, math.inf)),
        refused("same number of columns", WIDE, TALL),
    ),
    Row(
        "renorm",
        call(COMPLEX_WIDE, 3, 1, 1.5),
        special(ZEROS_AND_TIES, 2, 0, 1),
        refused("non-positive-norm", WIDE, 0, 0, 1),
    ),
]
ROWS = _PRODUCTS + _NORMS
