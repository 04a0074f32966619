"""What every op shares: in-place and `out=` forms, named results, layouts, operators and refusals."""

import operator
import pickle

import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


@matches_pytorch
def test_in_place_returns_its_target_and_counts_one_write(torch):
    x = torch.tensor([[1.0, 4.0], [9.0, 16.0]])
    row = x[1]
    assert row.sqrt_() is row
    assert torch.neg_(x) is x
    yield x, x._version
    yield x.cumsum_(0), x.gt_(-3), x._version


@matches_pytorch
def test_in_place_keeps_the_old_value_for_the_gradient(torch):
    x, w = sample(torch, 3), sample(torch, 3, seed=1)
    y = x.clone().mul_(w).sin_().pow_(2).lerp_(w, 0.25).clamp_(max=0.5).atan2_(w)
    yield y, torch.autograd.grad(y.sum(), (x, w))


@matches_pytorch
def test_a_refused_in_place_op_changes_nothing(torch):
    whole, row = torch.tensor([1, 2]), torch.ones(2)
    for phrase, call in (
        ("can't be cast to the desired output type", lambda: whole.div_(2)),
        ("can't be cast to the desired output type", lambda: whole.exp_()),
        ("doesn't match the broadcast shape", lambda: row.add_(torch.ones(2, 2))),
        ("more than one element of the written-to tensor", lambda: row.expand(2, 2).mul_(2)),
    ):
        with pytest.raises(RuntimeError, match=phrase):
            call()
    yield whole, row


def test_a_write_that_fails_on_a_value_keeps_the_old_values():
    x = eg.tensor([4, 6])
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        x.floor_divide_(eg.tensor([2, 0]))
    with pytest.raises(RuntimeError, match="out of bounds"):
        x.scatter_(0, eg.tensor([0, 2]), 9)
    assert (x.tolist(), x._version) == ([4, 6], 0)


@matches_pytorch
def test_out_is_resized_cast_and_written_through_views(torch):
    x, fresh, grid = torch.tensor([1.0, 2.0]), torch.empty(0, dtype=torch.float64), torch.zeros(2, 2)
    assert torch.add(x, 1, out=fresh) is fresh
    torch.mul(x, x, out=grid[:, 1])
    torch.exp(x, out=x)
    yield fresh, grid, x
    with pytest.warns(UserWarning, match="was resized"):
        yield torch.sum(grid, 0, out=torch.zeros(3))


@matches_pytorch
def test_out_takes_a_tuple_for_several_results(torch):
    targets = torch.empty(0), torch.empty(0, dtype=torch.int64)
    result = torch.topk(torch.tensor([1.0, 3.0, 2.0]), 2, out=targets)
    assert result.values is targets[0]
    assert result.indices is targets[1]
    yield result


@matches_pytorch
def test_out_refuses_gradients_and_lossy_casts(torch):
    with pytest.raises(RuntimeError, match="don't support automatic differentiation"):
        torch.sin(sample(torch, 2), out=torch.empty(2, dtype=torch.float64))
    with pytest.raises(RuntimeError, match="can't be cast to the desired output type"):
        torch.sin(torch.ones(2), out=torch.empty(2, dtype=torch.int64))
    with torch.no_grad():
        yield torch.sin(sample(torch, 2), out=torch.empty(2, dtype=torch.float64))


NAMED_RESULTS = {
    "max": (lambda torch, x: x.max(0), "values indices"),
    "sort": (lambda torch, x: x.sort(), "values indices"),
    "cummin": (lambda torch, x: x.cummin(0), "values indices"),
    "aminmax": (lambda torch, x: x.aminmax(), "min max"),
    "frexp": (lambda torch, x: x.frexp(), "mantissa exponent"),
    "histogram": (lambda torch, x: x.histogram(2), "hist bin_edges"),
    "linalg_qr": (lambda torch, x: torch.linalg.qr(x), "Q R"),
    "linalg_svd": (lambda torch, x: torch.linalg.svd(x), "U S Vh"),
    "linalg_eigh": (lambda torch, x: torch.linalg.eigh(x), "eigenvalues eigenvectors"),
    "linalg_slogdet": (lambda torch, x: torch.linalg.slogdet(x), "sign logabsdet"),
    "linalg_lstsq": (lambda torch, x: torch.linalg.lstsq(x, x), "solution residuals rank singular_values"),
}


@pytest.mark.parametrize("name", NAMED_RESULTS)
@matches_pytorch
def test_several_results_are_a_named_tuple(torch, name):
    call, fields = NAMED_RESULTS[name]
    result = call(torch, torch.tensor([[2.0, 1.0], [1.0, 3.0]]))
    assert type(result) is getattr(torch.return_types, name)
    assert all(getattr(result, field) is item for field, item in zip(fields.split(), result, strict=True))


@matches_pytorch
def test_a_named_result_prints_pickles_and_is_rebuilt_from_a_sequence(torch):
    result = torch.tensor([1.0, 3.0]).max(0)
    yield repr(result), pickle.loads(pickle.dumps(result)), type(result)([1, 2]).indices


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "and_", "lt"])
@matches_pytorch
def test_operators_take_a_number_on_either_side(torch, name):
    apply, x = getattr(operator, name), torch.tensor([2, 3])
    yield apply(x, 5), apply(5, x), outcome(apply, x, None)


@matches_pytorch
def test_functions_take_numbers_only_where_pytorch_does(torch):
    x = torch.tensor([2, 3])
    for name in ("eq", "fmod", "remainder", "bitwise_or", "xlogy", "maximum", "floor_divide", "mul"):
        yield [outcome(getattr(torch, name), *operands) for operands in ((2, x), (2, 3))]
    yield outcome(torch.sin, 1.0), outcome(torch.sum, [1.0]), outcome(torch.cat, [x, 1])


def test_the_older_order_of_factors_is_deprecated():
    with pytest.warns(UserWarning, match="deprecated: pass alpha by name") as caught:
        eg.ones(2).add_(2, eg.ones(2))
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore:This overload")
@matches_pytorch
def test_factors_may_come_first_as_in_older_code(torch):
    x, a = sample(torch, 2, 2, grad=False), sample(torch, 2, 2, seed=1, grad=False)
    yield x.clone().add_(0.5, a), x.sub(2, a), x.clone().addcmul_(3, a, a), x.addcdiv(-1, x, a)
    yield x.clone().addmm_(2, -3, a, a), x.addmm(2, a, a), torch.addmm(2, x, 3, a, a)
    yield outcome(x.add, a, a), outcome(x.add, 1, 2, a), outcome(x.add, 2, a, alpha=3)


@matches_pytorch
def test_strides_of_results(torch):
    turned, index = torch.ones(3, 2).T, torch.tensor([0, 1])
    yield [each.stride() for each in (turned.exp(), turned + 1, turned > 0, turned.cumsum(0), torch.ones_like(turned))]
    yield turned.index_add(0, index, turned).stride(), turned.scatter(0, index[None], 2.0).stride()


@pytest.mark.parametrize("name", ["floor_divide", "heaviside", "igamma", "binomial"])
@matches_pytorch
def test_a_missing_derivative_raises_in_backward(torch, name):
    result = getattr(torch, name)(torch.full((2,), 3.0, requires_grad=True), torch.full((2,), 0.5))
    with pytest.raises(RuntimeError, match=r"derivative for .* is not implemented"):
        result.sum().backward()


@matches_pytorch
def test_results_counted_on_the_host_do_not_drop_a_gradient_silently(torch):
    x = torch.tensor([0.5, 1.5], requires_grad=True)
    for result in (x.unique(), torch.bincount(torch.tensor([0, 1]), x), torch.histogram(x.detach(), 2, weight=x).hist):
        with pytest.raises(RuntimeError, match=r"derivative for .* is not implemented"):
            result.sum().backward()


@matches_pytorch
def test_python_functions_apply_to_each_element(torch):
    x = torch.tensor([[1, 2], [3, 4]])
    yield x.T.apply_(lambda each: each * each), x.map_(torch.tensor([10, 20]), operator.add)
    yield outcome(sample(torch, 2).apply_, abs), outcome(x.map_, torch.ones(2), operator.add)


@matches_pytorch
def test_questions_about_one_tensor_or_two(torch):
    yield (
        torch.is_nonzero(torch.tensor([0.5])),
        outcome(torch.ones(2).is_nonzero),
        torch.ones(2).is_same_size(torch.ones(3)),
    )
    yield 2 in torch.tensor([1, 2]), torch.equal(torch.ones(2), torch.ones(3))


@matches_pytorch
def test_gather_can_give_a_sparse_gradient(torch):
    x = sample(torch, 2, 3)
    x.gather(1, torch.tensor([[2, 2], [0, 1]]), sparse_grad=True).sum().backward()
    yield x.grad


def test_a_loss_that_depends_on_an_arbitrary_phase_has_no_plausible_gradient():
    a = sample(eg, 2, 2, dtype="complex128")
    eg.linalg.svd(a).U.imag.sum().backward()
    assert a.grad.isnan().all()
