import copy
import gc
import weakref

import pytest
from side_by_side import geometry, matches_pytorch, sample

import eagergrad as eg


def dual(torch, *shape, seed=0, **options):
    options.setdefault("grad", False)
    primal, tangent = (sample(torch, *shape, seed=seed + n, **options) for n in (0, 100))
    return torch.autograd.forward_ad.make_dual(primal, tangent)


def tangent(torch, tensor):
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent


@matches_pytorch
def test_levels(torch):
    ad, x = torch.autograd.forward_ad, sample(torch, 2, grad=False)
    with pytest.raises(RuntimeError, match="no level exists"):
        ad.make_dual(x, x)
    yield ad.unpack_dual(x)
    with ad.dual_level() as level:
        yield level
        with pytest.raises(RuntimeError, match="Nested forward mode AD is not supported"):
            ad.enter_dual_level()
        y = dual(torch, 2)
        assert isinstance(ad.unpack_dual(y), ad.UnpackedDualTensor)
    yield ad.enter_dual_level(), tangent(torch, y)
    ad.exit_dual_level()


@matches_pytorch
def test_make_dual_shares_values_and_checks_its_arguments(torch):
    ad, x, t = torch.autograd.forward_ad, sample(torch, 2, 3, grad=False), sample(torch, 2, 3, seed=1, grad=False)
    with ad.dual_level():
        y = ad.make_dual(x, t)
        primal, found = ad.unpack_dual(y)
        yield found is t, y._base is x, primal._base is x, tangent(torch, x), tangent(torch, primal)
        yield geometry(tangent(torch, ad.make_dual(x.t().contiguous().t(), t)))
        yield geometry(tangent(torch, ad.make_dual(x[1], t[0].clone())))
        with pytest.raises(RuntimeError, match="has a different size than that of the original Tensor"):
            ad.make_dual(x, t[0])
        with pytest.raises(RuntimeError, match="has a forward gradient at the same level"):
            ad.make_dual(x, y)
        with pytest.raises(ValueError, match="Expected primal to be floating point or complex"):
            ad.make_dual(x.long(), t)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@matches_pytorch
def test_ops_and_views(torch, dtype):
    with torch.autograd.forward_ad.dual_level():
        x, y = dual(torch, 2, 3, dtype=dtype), dual(torch, 3, seed=1, dtype=dtype)
        for result in (x * y, x.t()[1:], (x @ y).tanh(), x.conj() * 2, x[[1, 1]], *x.unbind(), x.clone(), x.real):
            yield tangent(torch, result)
        yield tangent(torch, x.detach()), tangent(torch, x.data), tangent(torch, x == x)
        yield tangent(torch, copy.copy(x)), tangent(torch, copy.deepcopy(x))
        with torch.no_grad():
            yield tangent(torch, x * y)
        with torch.inference_mode():
            yield tangent(torch, x * y)
        yield tangent(torch, x.clone().detach_())


@matches_pytorch
def test_writes_reach_the_tangents_of_all_views(torch):
    with torch.autograd.forward_ad.dual_level():
        x, base = dual(torch, 3), sample(torch, 2, 3, grad=False)
        column = base[:, 1]
        base[0] = x
        yield tangent(torch, base), tangent(torch, column)
        column.mul_(x[:2])
        base.mul_(base.clone())
        base[1] += x
        yield tangent(torch, base), tangent(torch, column)
        base[0].zero_()
        base.detach().mul_(2)
        yield tangent(torch, base)


@pytest.mark.parametrize(
    "change",
    [lambda x: x.t_(), lambda x: x.unsqueeze_(1), lambda x: x.squeeze_(), lambda x: x.as_strided_((2,), (2,), 1)],
)
@matches_pytorch
def test_the_tangent_follows_a_change_of_geometry(torch, change):
    with torch.autograd.forward_ad.dual_level():
        x = dual(torch, 2, 3) * 2
        change(x)
        yield tangent(torch, x), tangent(torch, x.sin())


@matches_pytorch
def test_forward_over_reverse_and_reverse_over_forward(torch):
    ad, x, t = torch.autograd.forward_ad, sample(torch, 3), sample(torch, 3, seed=1)
    with ad.dual_level():
        y = ad.make_dual(x, t)
        z = (y.clone().mul_(y).exp() * y[0]).sum()
        yield tangent(torch, torch.autograd.grad(z, y, retain_graph=True)[0])
        yield tangent(torch, torch.autograd.grad(z, y, create_graph=True)[0])
        yield torch.autograd.grad(tangent(torch, z), (x, t))


@matches_pytorch
def test_out_is_refused(torch):
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="out= function"):
        torch.add(dual(torch, 2), 1, out=sample(torch, 2, grad=False))


@matches_pytorch
def test_printing_shows_the_tangent(torch):
    with torch.autograd.forward_ad.dual_level():
        yield repr(dual(torch, 2, dtype="float32")), repr(dual(torch, 2, 2) * 2)


@matches_pytorch
def test_leaving_the_level_frees_tangents(torch):
    gc.disable()
    try:
        with torch.autograd.forward_ad.dual_level():
            y = dual(torch, 2, grad=True).exp()
            reference = weakref.ref(tangent(torch, y))
        assert reference() is None
    finally:
        gc.enable()


@matches_pytorch
def test_custom_jvp(torch):
    class Product(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b, scale):
            ctx.save_for_forward(a, b)
            ctx.scale = scale
            return a * b * scale, "note"

        @staticmethod
        def jvp(ctx, da, db, dscale):
            a, b = ctx.saved_tensors
            assert dscale is None
            return (da * b + a * db) * ctx.scale + 1, None

    class NoJvp(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)

    with torch.autograd.forward_ad.dual_level():
        x = dual(torch, 2)
        yield tangent(torch, Product.apply(x, sample(torch, 2, seed=5, grad=False), 3)[0])
        with pytest.raises(NotImplementedError, match="must implement the jvp function"):
            NoJvp.apply(x)


@pytest.mark.parametrize("follows", [True, False])
@matches_pytorch
def test_a_jvp_must_write_and_view_as_forward_does(torch, follows):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(2)

        jvp = staticmethod(lambda ctx, t: t.mul_(2) if follows else t * 2)

    class First(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x[0])
        jvp = staticmethod(lambda ctx, t: t[0] if follows else t[0].clone())

    with torch.autograd.forward_ad.dual_level():
        for function, phrase in ((Double, "not modifying the forward mode gradients"), (First, "not returning a view")):
            if follows:
                yield tangent(torch, function.apply(dual(torch, 2)))
            else:
                with pytest.raises(RuntimeError, match=phrase):
                    function.apply(dual(torch, 2))


@matches_pytorch
def test_checkpoint_carries_tangents(torch):
    with torch.autograd.forward_ad.dual_level():
        x = dual(torch, 3, grad=True)
        y = torch.utils.checkpoint.checkpoint(lambda x: (x * x).sin(), x, use_reentrant=False)
        yield tangent(torch, y), torch.autograd.grad(y.sum(), x)


def test_squaring_in_place_uses_the_old_values():
    """PyTorch's tangent reads the factor after it has been overwritten."""
    with eg.autograd.forward_ad.dual_level():
        x = eg.autograd.forward_ad.make_dual(eg.tensor(3.0), eg.tensor(1.0))
        assert tangent(eg, x.mul_(x)).item() == 6
