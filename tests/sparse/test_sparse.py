import itertools

import pytest
import torch
from op_table import assert_same
from side_by_side import matches_pytorch, sample

import eagergrad as eg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def operands(framework):
    def sparse(indices, values):
        return framework.sparse_coo_tensor(indices, values, (2, 3), dtype=framework.float64, requires_grad=True)

    dense = framework.tensor([[1.0, 0.0, 3.0], [-4.0, 5.0, 0.5]], dtype=framework.float64, requires_grad=True)
    return sparse([[0, 1, 0], [2, 0, 2]], [2.0, 5.0, -3.0]), sparse([[0, 1, 1], [2, 1, 2]], [7.0, 0.5, 4.0]), dense


PROGRAMS = {
    "to_dense": lambda t, a, b, d: a.to_dense(),
    "to_sparse": lambda t, a, b, d: d.to_sparse(),
    "hybrid": lambda t, a, b, d: d.to_sparse(1),
    "values": lambda t, a, b, d: a.coalesce().values(),
    "construct": lambda t, a, b, d: t.sparse_coo_tensor([[0, 1, 0], [1, 1, 1]], d[1], (2, 3)),
    "add": lambda t, a, b, d: t.add(a, b, alpha=2),
    "sub": lambda t, a, b, d: a - b,
    "dense_add": lambda t, a, b, d: d + a,
    "dense_add_": lambda t, a, b, d: d.clone().add_(a, alpha=3),
    "add_": lambda t, a, b, d: a.clone().add_(b),
    "scale": lambda t, a, b, d: -a * 3 / 2,
    "mul": lambda t, a, b, d: a * b,
    "mul_dense": lambda t, a, b, d: a * d,
    "mm": lambda t, a, b, d: t.mm(a, d.t()),
    "sparse_mm": lambda t, a, b, d: t.sparse.mm(a, d.t()),
    "mm_of_two": lambda t, a, b, d: t.mm(a, b.t()),
    "matmul_of_two": lambda t, a, b, d: b.t() @ a,
    "sparse_mm_of_two": lambda t, a, b, d: t.sparse.mm(a.t(), b),
    "sparse_mm_of_three": lambda t, a, b, d: t.sparse.mm(t.sparse.mm(a, d.t().to_sparse()), b),
    "transpose": lambda t, a, b, d: a.t(),
    "sum": lambda t, a, b, d: t.sparse.sum(a),
    "sum_dim": lambda t, a, b, d: t.sparse.sum(a, 1),
    "sum_dense_dim": lambda t, a, b, d: t.sparse.sum(d.to_sparse(1), 1),
    "sum_sparse_dims": lambda t, a, b, d: t.sparse.sum(d.to_sparse(1), 0),
    "addmm": lambda t, a, b, d: t.addmm(d[0, :2], a, d.t(), beta=2, alpha=3),
    "sparse_addmm": lambda t, a, b, d: t.sparse.addmm(d[:, :2], a, d.t(), beta=0),
    "linear": lambda t, a, b, d: t.nn.functional.linear(a.detach(), d, d[0, :2]),
    "elementwise": lambda t, a, b, d: a.detach().relu().log1p().sin(),
    "cast": lambda t, a, b, d: a.float().double(),
    "embedding": lambda t, a, b, d: t.nn.functional.embedding(t.tensor([[1, 0, 1]]), d, sparse=True),
    "padding": lambda t, a, b, d: t.nn.functional.embedding(t.tensor([1, 0, 1]), d, padding_idx=0, sparse=True),
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_values_layouts_and_gradients_match_pytorch(program):
    def observe(framework):
        leaves = operands(framework)
        result = program(framework, *leaves)
        dense = result.to_dense()
        weights = framework.arange(1.0, dense.numel() + 1, dtype=dense.dtype).view(dense.shape)
        (dense * dense * weights.requires_grad_()).sum().backward()
        found = [result, *(leaf.grad for leaf in leaves if leaf.grad is not None)]
        return [each.is_sparse for each in found], [each.to_dense() for each in found]

    (our_layouts, ours), (their_layouts, theirs) = observe(eg), observe(torch)
    assert_same(ours, theirs, "results and gradients")
    assert our_layouts == their_layouts


def test_second_derivative_through_a_sparse_product():
    a, _, d = operands(eg)

    def curvature(matrix):
        (slope,) = eg.autograd.grad(((matrix @ d.t()) ** 3).sum(), d, create_graph=True)
        return eg.autograd.grad((slope * slope).sum(), d)

    assert_same(curvature(a), curvature(a.to_dense()), "second derivative")


def test_memory_follows_the_non_zeros():
    huge = eg.sparse_coo_tensor([[5, 10**8, 5], [1, 2, 1]], [1.0, 2.0, 3.0], (10**9, 10**9), requires_grad=True)
    ((huge + huge) * huge).coalesce().values().sum().backward()
    assert huge.grad.coalesce().values().tolist() == [16, 8]


def test_a_running_sum_stays_bounded():
    step = operands(eg)[0].detach()
    total = step.clone()
    for _ in range(5):
        total.add_(step)
    assert total._nnz() <= total.numel()
    assert total.to_dense().tolist() == [[0, 0, -6], [30, 0, 0]]


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    "change",
    [lambda t: t.add_(t), lambda t: t.mul_(t), lambda t: t.zero_(), lambda t: t.transpose_(0, 1), lambda t: t.copy_(t)],
)
def test_an_alias_refuses_new_indices_in_both_modes(strict, change):
    source = operands(eg)[0]
    with eg.set_strict(strict), pytest.raises(RuntimeError, match=r"created from \.data or \.detach\(\)"):
        change(source.detach())
    assert (source.to_dense().tolist(), source._version) == ([[0, 0, -1], [5, 0, 0]], 0)


def test_scaling_an_alias_reaches_the_source_and_its_version():
    a, _, d = operands(eg)
    product = a * d
    a.detach().mul_(2)
    assert a.to_dense().tolist() == [[0, 0, -2], [10, 0, 0]]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.to_dense().sum().backward()


@pytest.mark.parametrize(
    "make, phrase",
    [
        (lambda: eg.sparse_coo_tensor([[3]], [1.0], (3,)), "found index 3"),
        (lambda: eg.sparse_coo_tensor([[0, 1]], [1.0], (3,)), "same nnz"),
        (lambda: operands(eg)[0].values(), "uncoalesced"),
        (lambda: operands(eg)[0].exp(), "to_dense"),
        (lambda: operands(eg)[0] + 1, "same size"),
    ],
)
def test_bad_input_is_named(make, phrase):
    with pytest.raises(RuntimeError, match=phrase):
        make()


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@matches_pytorch
def test_sparse_and_dense_gradients_accumulate_in_any_order(torch, order):
    grads = [each.detach() for each in operands(torch)]
    one_by_one, together = sample(torch, 2, 3), sample(torch, 2, 3)
    for number in order:
        one_by_one.backward(grads[number])
        yield one_by_one.grad
    torch.autograd.backward([together.clone() for _ in order], [grads[number] for number in order])
    yield together.grad, grads


@matches_pytorch
def test_sum_keeps_dims(torch):
    a, _, d = operands(torch)
    yield a.detach().sum(0, keepdim=True), d.detach().to_sparse(1).sum(1, keepdim=True)
