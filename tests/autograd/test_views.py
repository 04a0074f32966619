"""Views, writes through them, aliases, and the ops that change a tensor's own geometry."""

import contextlib

import pytest
from side_by_side import geometry, matches_pytorch, node_name, outcome, sample

import eagergrad as eg

VIEWS = """
x.view(4, -1); x.transpose(0, 2)[1:]; x.permute(2, 0, 1).flatten(1); x[:, None, ::2]; x.narrow(2, -3, 2)
x.diagonal(1, 1, 2); x.unfold(2, 2, 2); x.as_strided((2, 2), (1, 5), 3); x.movedim(0, -1)[0].t(); x.unflatten(2, (2, 2))
x[:1].squeeze(0).unsqueeze(-1); x.tensor_split(2, 1)[1]; x.mT.reshape(2, 2, 2, 3); x[1, 2, 3]; x[:, 3:]
torch.view_as_complex(x[..., 2:]).conj().imag
"""


def lines(text):
    return [each.strip() for each in text.strip().replace("\n", ";").split(";")]


@pytest.mark.parametrize("code", lines(VIEWS))
@matches_pytorch
def test_a_write_through_a_view_reaches_its_base_and_the_other_views(torch, code):
    leaf, factor = sample(torch, 2, 3, 4), sample(torch)
    x = leaf.clone()
    view, sibling = eval(code), x[1]
    yield geometry(view), view._base is x, view.data_ptr() - x.data_ptr() if view.numel() else 0
    view.mul_(factor)
    yield x, x._version, node_name(x), node_name(view), node_name(sibling)
    yield torch.autograd.grad([x, sibling], (leaf, factor), [leaf.detach(), leaf.detach()[0]])


@matches_pytorch
def test_gradients_through_overlapping_and_expanded_views(torch):
    x = sample(torch, 4)
    for view in (
        x.expand(3, 4),
        x.unfold(0, 2, 1),
        x.as_strided((3, 2), (1, 1)),
        x.expand(2, 4).as_strided((2,), (2,)),
    ):
        yield torch.autograd.grad(view, x, sample(torch, *view.shape, grad=False))
    with pytest.raises(RuntimeError, match="more than one element of the written-to tensor"):
        x.clone().expand(2, 4).mul_(2)
    y = x.clone()
    with pytest.raises(RuntimeError, match="some elements of the input tensor and the written-to tensor"):
        y[1:].add_(y[:-1])


@pytest.mark.parametrize(
    ("view", "phrase"),
    [
        (lambda x: x.unfold(0, 2, 1), "more than one element of the written-to tensor"),
        (lambda x: x.detach()[:2].detach().as_strided((2,), (2,)), "beyond its base"),
        (lambda x: x.detach()[::2].detach().as_strided((2,), (1,)), "beyond its base"),
        (lambda x: x.detach()[2:].resize_(3), "beyond its base"),
    ],
)
def test_a_write_that_no_gradient_would_be_right_for_is_refused(view, phrase):
    target = view(sample(eg, 4).clone())
    before = target.tolist(), target._version, target.grad_fn
    with pytest.raises(RuntimeError, match=phrase):
        target.mul_(sample(eg))
    assert (target.tolist(), target._version, target.grad_fn) == before


@pytest.mark.parametrize("rows", [slice(None, None, 2), slice(1, 3)])
def test_writes_to_views_of_a_base_that_shows_part_of_its_storage(rows):
    """PyTorch's gradient is wrong for the second, where a complex view meets a base with an offset."""
    base, factor = sample(eg, 4, 2, grad=False)[rows].detach(), sample(eg)
    total = base.sum().item()
    base[1].mul_(factor)
    eg.view_as_complex(base)[0].mul_(factor)
    assert eg.autograd.grad(base.sum(), factor)[0].item() == pytest.approx(total)


@matches_pytorch
def test_views_whose_history_cannot_be_rebuilt(torch):
    leaf = sample(torch, 4)
    x = leaf.clone()
    with torch.no_grad():
        unrecorded = x[:2]
    piece, untouched = x.chunk(2)
    for call, phrase in [
        (lambda: leaf[:2].mul_(2), "a view of a leaf Variable that requires grad is being used in an in-place"),
        (lambda: unrecorded.mul_(2), "A view was created in no_grad mode and is being modified inplace with grad mode"),
        (lambda: unrecorded[:1].mul_(2), "Output 0 of Slice is a view of a view which was created in no_grad mode"),
        (lambda: piece.mul_(2), "Output 0 of Split is a view and is being modified inplace. This view is the output"),
        (lambda: x.mul_(2) + untouched[0], "Output 1 of Split is a view and its base or another view of its base"),
        (lambda: piece.detach_(), "Can't detach views in-place"),
    ]:
        with pytest.raises(RuntimeError, match=phrase):
            call()
    yield repr(untouched)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, eg.no_grad, eg.inference_mode])
def test_looking_changes_no_gradient(mode):
    def gradient(look):
        leaf = sample(eg, 2, 2)
        x = leaf.clone()
        view = x[0]
        x.mul_(3)
        with mode():
            look(view)
        x.mul_(leaf)
        return eg.autograd.grad(view.sum(), leaf)[0].tolist()

    assert gradient(lambda view: (repr(view), view.grad_fn, view.is_leaf)) == gradient(id)


@matches_pytorch
def test_data_and_detach(torch):
    x = sample(torch, 2).exp()
    x.data.mul_(2)
    yield x, x._version, x.detach().add_(1)._version, x._version, x.data._version
    x.data = sample(torch, 3, dtype="float32")
    yield x, x._version, node_name(x)
    yield x.detach_().requires_grad, x.grad_fn
    yield [outcome(setattr, sample(torch, 2), "data", bad) for bad in (3, x.long(), x.to_sparse())]


def test_a_leaf_that_was_given_another_shape_gets_a_new_accumulator():
    x = sample(eg, 2)
    old = (x * x).sum()
    x.data = eg.ones(3, 2, dtype=eg.float64)
    (x * 2).sum().backward()
    assert x.grad.tolist() == [[2, 2]] * 3
    with pytest.raises(RuntimeError):
        old.backward()


CHANGES = "x.t_(); x.transpose_(0, 1); x.unsqueeze_(1); x.squeeze_(); x.as_strided_((2,), (1,), 1); x.swapaxes_(0, 1)"


@pytest.mark.parametrize("code", lines(CHANGES))
@matches_pytorch
def test_changing_geometry_in_place_keeps_the_gradient(torch, code):
    leaf = sample(torch, 1, 3)
    x = leaf.clone()
    yield eval(code) is x, geometry(x), x._version, node_name(x), torch.autograd.grad(x, leaf, x.detach())


@matches_pytorch
def test_resize_and_set(torch):
    x, other = sample(torch, 2, 3, grad=False), sample(torch, 4, grad=False)
    alias = x[0]
    yield geometry(x.resize_(2, 2)), x
    yield geometry(x.resize_(3, 3)), x.view(-1)[:6], x._version  # the new elements are uninitialised
    x.zero_()
    yield alias, geometry(x.resize_as_(other)), x.untyped_storage().nbytes()
    yield x.set_(other).is_set_to(other), x.set_(other.untyped_storage(), 1, (2,), (2,)), x.storage().tolist()
    yield x.set_(), outcome(sample(torch, 2).resize_, 3)


@matches_pytorch
def test_viewing_bytes_as_another_dtype(torch):
    x = sample(torch, 2, 2)
    halves = x.view(torch.int32)
    yield geometry(halves), halves, outcome(x.t().view, torch.int32)
    halves[0].zero_()
    yield x, x._version


@matches_pytorch
def test_a_tensor_that_may_not_be_written_is_refused_before_its_new_geometry(torch):
    base = sample(torch, 1).clone()
    with torch.no_grad():
        view = base.view(-1)
    with pytest.raises(RuntimeError, match="created in no_grad mode"):
        view[-1].as_strided_((2,), (1,), 0)
    yield geometry(view)
