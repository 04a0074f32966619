"""What `out=` and in-place writes refuse, NumPy's keywords, and the warnings of older spellings."""

import pytest
from side_by_side import geometry, matches_pytorch, outcome, sample


@matches_pytorch
def test_only_some_ops_cast_to_their_out(torch):
    x, index = sample(torch, 2, 2, grad=False, dtype="float32"), torch.tensor([[1, 0]])
    calls = {"mm": (x, x), "gather": (x, 0, index), "amax": (x, 0), "neg": (x,), "nonzero": (x,), "argmax": (x, 0)}
    for name, args in {**calls, "sin": (x,), "max": (x, x), "cat": ([x, x],)}.items():
        result = outcome(getattr(torch, name), *args, out=torch.zeros(0, dtype=torch.float64))
        yield name, result if isinstance(result, type) else result.float()
    yield outcome(torch.cat, [x, x], out=torch.zeros(0, dtype=torch.int64))


@matches_pytorch
def test_a_sum_accumulates_in_the_dtype_of_its_out(torch):
    x = torch.tensor([1.75, 2.75])
    for function in (torch.sum, torch.prod, torch.cumsum, torch.cumprod):
        yield function(x, 0, out=torch.zeros(0, dtype=torch.int32))


@matches_pytorch
def test_the_geometry_of_an_out(torch):
    yield geometry(torch.add(torch.ones(2, 3).t(), 1, out=torch.zeros(0)))
    yield torch.arange(4, out=torch.zeros(2, 2)), torch.linspace(0, 1, 4, out=torch.zeros(2, 2))


@matches_pytorch
def test_writes_that_overlap_their_operands_are_refused(torch):
    x, index = torch.arange(4.0), torch.tensor([3, 2, 1, 0])
    yield outcome(torch.sin, x[1:], out=x[:-1]), outcome(torch.take, x, index, out=x)
    yield outcome(torch.cat, [x[:2], x[2:]], out=x)
    for write in (x.index_add_, x.index_copy_, x.scatter_, x.scatter_add_):
        yield outcome(write, 0, index, x)
    yield outcome(x.put_, index, x), outcome(index.index_fill_, 0, index, 1)
    yield torch.add(x, 1, out=x)


@matches_pytorch
def test_a_flag_is_not_a_dim(torch):
    yield outcome(torch.ones(2, 2).sum, True)


@matches_pytorch
def test_numpys_keywords(torch):
    x = sample(torch, 1, 4)
    yield torch.add(x1=x, x2=x), torch.sin(x=x), torch.sum(a=x), torch.squeeze(x, axis=0)
    yield x.squeeze(axis=0), x.unsqueeze(axis=1), x.chunk(2, axis=1), x.unbind(axis=1)
    yield outcome(torch.squeeze, x, dim=0, axis=0), outcome(torch.sin, x, axis=0), outcome(x.unsqueeze)


@matches_pytorch
def test_unsafe_pieces_can_each_be_written(torch):
    x = sample(torch, 2, 3)
    whole = x * 1
    first, second = whole.unsafe_chunk(2)
    (first.sigmoid_() * second.tanh_()).sum().backward()
    yield x.grad, whole, first._base, whole._version


@matches_pytorch
def test_dim_order(torch):
    x, formats = torch.zeros(1, 2, 3, 4), [torch.contiguous_format, torch.channels_last]
    yield [outcome(x.dim_order, ambiguity_check=check) for check in (True, formats, 1)]
    yield (
        torch.empty(3, 1, 1, 4, memory_format=torch.channels_last).dim_order(),
        x[0].mT.dim_order(ambiguity_check=True),
    )


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda torch, x: torch.cross(x, x), "without specifying the dim"),
        (lambda torch, x: torch.chain_matmul(x, x), "chain_matmul is deprecated"),
        (lambda torch, x: torch.cholesky(x), "cholesky is deprecated"),
        (lambda torch, x: torch.qr(x), "qr is deprecated"),
        (lambda torch, x: torch.triangular_solve(x, x), "triangular_solve is deprecated"),
        (lambda torch, x: torch.meshgrid(x[0], x[1]), "pass the indexing argument"),
        (lambda torch, x: x.resize(9), "non-inplace resize is deprecated"),
    ],
)
@matches_pytorch
def test_older_spellings_warn(torch, call, phrase):
    torch.set_warn_always(True)
    try:
        with pytest.warns(UserWarning, match=phrase):
            call(torch, torch.eye(3))
    finally:
        torch.set_warn_always(False)


@matches_pytorch
def test_none_is_no_operand(torch):
    yield outcome(torch.ones(2).add, None), outcome(torch.eq, torch.ones(2), None)


@matches_pytorch
def test_a_sparse_mask_can_be_made_dense(torch):
    yield torch.tensor([[True, False], [False, True]]).to_sparse().to_dense()
