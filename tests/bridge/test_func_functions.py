"""Custom Functions under the transforms, `linearize`, and the mistakes that the transforms refuse."""

import numpy as np
import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


def numpy_product(torch, calls):
    """A Function that only its own rule can map."""

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(x, y):
            return torch.tensor(np.multiply(x.detach().numpy(), y.detach().numpy()))

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            x, y = ctx.saved_tensors
            return Product.apply(grad, y), Product.apply(grad, x)

        @staticmethod
        def jvp(ctx, dx, dy):
            x, y = ctx.saved_tensors
            return Product.apply(dx, y) + Product.apply(x, dy)

        @staticmethod
        def vmap(info, in_dims, x, y):
            calls.append((info.batch_size, info.randomness, [dim is None for dim in in_dims]))
            pairs = zip((x, y), in_dims, strict=True)
            x, y = (t.expand(info.batch_size, *t.shape) if dim is None else t.movedim(dim, 0) for t, dim in pairs)
            return Product.apply(x, y).movedim(0, -1), x.ndim - 1

    return Product.apply


def with_rule(torch, rule, **attributes):
    members = {"forward": lambda x: x * 1, "setup_context": lambda ctx, inputs, output: None, "vmap": rule}
    members = {name: staticmethod(each) for name, each in members.items() if each is not None}
    return type("Custom", (torch.autograd.Function,), members | attributes).apply


@matches_pytorch
def test_a_rule_sees_whole_batches(torch):
    calls = []
    product, x, w = numpy_product(torch, calls), sample(torch, 4, 3), sample(torch, 3)
    y = torch.vmap(lambda row: product(product(row.sin(), w[:]), row).cos(), randomness="same")(x)
    yield y, calls
    first = torch.autograd.grad(y.sum(), (x, w), create_graph=True)
    yield first, torch.autograd.grad(first[1].square().sum(), (x, w))
    calls.clear()
    yield torch.vmap(lambda row: row * product(w, w))(x), calls
    yield torch.vmap(product, in_dims=(1, None), chunk_size=2)(x, x[:, 0]), calls


@matches_pytorch
def test_rules_compose_with_other_transforms(torch):
    product, func = numpy_product(torch, []), torch.func
    x, w = sample(torch, 2, 3, grad=False), sample(torch, 3, grad=False)

    def loss(w, row):
        return product(product(w, row), w).sum()

    yield torch.vmap(torch.vmap(product, in_dims=(0, None)), in_dims=(None, 0))(x, x)
    yield torch.vmap(func.grad(loss), in_dims=(None, 0))(w, x)
    yield func.grad(lambda w: torch.vmap(loss, in_dims=(None, 0))(w, x).sum())(w)
    yield func.jacrev(loss)(w, x[0]), func.jacfwd(loss)(w, x[0]), func.hessian(loss)(w, x[0])
    yield func.jvp(torch.vmap(product), (x, x), (x.sin(), x.cos()))


@matches_pytorch
def test_what_a_rule_may_return(torch):
    x = sample(torch, 2, 3, grad=False)
    yield torch.vmap(with_rule(torch, lambda info, dims, x: (x * 10, 0)))(x)
    yield torch.vmap(with_rule(torch, lambda info, dims, x: ((x, x.sum(0)), (0, None))))(x)
    written = x.clone()
    yield torch.vmap(with_rule(torch, lambda info, dims, x: (x.add_(1), 0)))(written), written
    for rule in (lambda *_: x, lambda *_: (x, 0, 0), lambda *_: (x, (0, 0)), None):
        yield outcome(torch.vmap(with_rule(torch, rule)), x)
    yield outcome(torch.vmap(with_rule(torch, lambda *_: (x, 0), generate_vmap_rule=True)), x)
    yield torch.vmap(with_rule(torch, None, generate_vmap_rule=True))(x)


def test_draws_and_writes_before_a_rule_happen_once():
    double, x = with_rule(eg, lambda info, dims, x: (x * 2, 0)), eg.zeros(3)

    def noisy(value):
        noise = eg.rand(())
        return double(value.add_(1) * noise) / noise

    assert eg.vmap(noisy, randomness="different")(x).tolist() == [2, 2, 2]
    assert x.tolist() == [1, 1, 1]


@matches_pytorch
def test_mistakes_are_refused(torch):
    func, x = torch.func, sample(torch, 3, grad=False)

    class OldStyle(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.sum()

    def calls_backward(x):
        x.sum().backward()
        return x.sum()

    for transform in (func.grad, func.vmap, func.jacfwd):
        with pytest.raises(RuntimeError, match="must override the setup_context"):
            transform(OldStyle.apply)(x)
    with pytest.raises(RuntimeError, match=r"backward\(\) called inside a functorch transform"):
        func.grad(calls_backward)(x)
    for transform in (func.grad, func.jacrev, func.jacfwd):
        with pytest.raises(RuntimeError, match="Expected tensors, got unsupported type"):
            transform(lambda x: (x.sum(), [x, 1.0]), has_aux=True)(x)
    pull_back = func.vjp(lambda x: (x, x), x)[1]
    yield outcome(pull_back, [x, x]), outcome(pull_back, (x, (x,))), outcome(func.vjp, lambda x: None, x)
    yield outcome(func.jvp, torch.sin, (x,), [x]), outcome(func.jvp, torch.sin, (), ())
    yield outcome(func.vmap(lambda pair: pair[0], in_dims=([0, 0],)), (x, x))
    yield outcome(func.functionalize, torch.sin, remove="views"), func.functionalize(lambda x: x.add_(1))(x), x
    yield OldStyle.apply(x)


@pytest.mark.parametrize("is_custom", [False, True])
def test_linearize_gives_jvps(is_custom):
    x, w, calls = sample(eg, 3, grad=False), sample(eg, 3, seed=1, grad=False), []
    product = numpy_product(eg, []) if is_custom else eg.mul

    def f(x, tree):
        calls.append(None)
        return {"y": product(x.sin(), tree["w"]), "constant": eg.ones(2)}

    tangents = x.cos(), {"w": w * 2}
    expected = eg.func.jvp(f, (x, {"w": w}), tangents)
    calls.clear()
    output, push = eg.func.linearize(f, x, {"w": w})
    x.add_(1)
    for _ in range(2):
        eg.testing.assert_close((output, push(*tangents)), expected)
    assert not output["y"].requires_grad and not push(*tangents)["y"].requires_grad
    assert is_custom or len(calls) == 1
    for wrong, message in (((x,), "same argspec"), ((x[:1], {"w": w}), "shape"), ((x.float(), {"w": w}), "dtype")):
        with pytest.raises(RuntimeError, match=message):
            push(*wrong)


def test_linearize_keeps_its_point():
    weight = eg.tensor([2.0, 3.0])
    output, push = eg.func.linearize(lambda x: eg.dropout(x * weight, 0.5, True), eg.ones(8, 2))
    weight.zero_()
    assert eg.equal(push(eg.ones(8, 2)), output)


@matches_pytorch
def test_the_tape_cannot_be_handled_inside_a_transform(torch):
    x = sample(torch, 3, grad=False)
    for mistake, message in (
        (lambda y: y.requires_grad_(), r"Tensor.requires_grad_\(\)"),
        (lambda y: (y * 2).retain_grad(), r"Tensor.retain_grad\(\)"),
        (lambda y: setattr(y, "data", x), "mutating directly with `.data`"),
        (lambda y: torch.autograd.functional.jacobian(torch.sin, y), "torch.autograd.functional"),
    ):
        with pytest.raises(RuntimeError, match=message):
            torch.func.grad(mistake)(x)
    yield outcome(torch.vmap(torch.sin, out_dims=None), torch.ones(2, 3))
    yield torch.vmap(lambda row: x.sin(), out_dims=None)(torch.ones(2, 3))
    yield torch.func.grad(lambda y: torch.func.debug_unwrap(y).sum() * 0 + y.sum())(x)


@matches_pytorch
def test_rearrange(torch):
    x, rearrange = sample(torch, 2, 6, 4), torch.func.rearrange
    yield rearrange(x, "b (h w) c -> b c h w", h=2), rearrange(x, "b ... -> (...) 1 b ()")
    yield rearrange([x, x * 2], "n ... c -> c ... n"), rearrange(x[:1], "1 a b -> (b a)")
    for pattern in ("a b c", "a b -> b a", "a b c -> a b", "a a c -> a c", "a (b c -> a b c", "a b 4 -> a b 4"):
        yield outcome(rearrange, x, pattern)
    yield outcome(rearrange, x, "a b c -> c b a", d=2), outcome(rearrange, x, "(...) -> ...")
