"""The ops that ask more of the tensor that they write than that their result can be cast to it, as in PyTorch."""

from eagergrad._autograd import inplace

inplace.uncast_outputs.update(
    """
    addbmm addmm addmv amax amin aminmax argmax argmin baddbmm bitwise_not bmm ceil complex cummax cummin dot floor
    gather heaviside histc histogram index_add index_copy index_reduce index_select isin kthvalue linalg_cross
    masked_select matmul max median min mm mode msort multi_dot multinomial mv nanmedian neg nonzero polar round scatter
    scatter_add scatter_reduce searchsorted sgn sign sort take tensordot topk tril triu trunc vdot where
    """.split()  # noqa: SIM905
)
inplace.disjoint_outputs.update(("cat", "gather", "index_select", "masked_select", "stack", "take"))
inplace.disjoint_writes.update(
    ("index_add", "index_copy", "index_fill", "index_reduce", "put", "scatter", "scatter_add", "scatter_reduce")
)
inplace.accumulating_outputs.update(("cumprod", "cumsum", "nansum", "prod", "sum"))
