import pytest
import torch as pytorch
from side_by_side import matches_pytorch, node_name, outcome, sample

import eagergrad as eg


def function(torch, forward, backward=lambda ctx, *grads: grads, **methods):
    methods = {"forward": forward, "backward": backward, **methods}
    return type("Mine", (torch.autograd.Function,), {name: staticmethod(each) for name, each in methods.items()}).apply


@matches_pytorch
def test_saving_and_second_order(torch):
    def forward(ctx, a, scale, b):
        result = (a * b).exp() * scale
        ctx.save_for_backward(a, None, b, result)
        return result

    def backward(ctx, grad):
        _, nothing, b, result = ctx.saved_tensors
        assert nothing is None and ctx.needs_input_grad == (True, False, False)
        return grad * result * b, None, None, None

    a, b = sample(torch, 2), sample(torch, 2, seed=1, grad=False)
    y = function(torch, forward, backward)(a, 3, b)
    node, autograd = y.grad_fn, torch.autograd
    yield node_name(y), node.name(), node.saved_tensors[0] is a, [type(n).__name__ for n, _ in node.next_functions]
    assert isinstance(node, autograd.graph.Node) and isinstance(node, autograd.function.BackwardCFunction)
    assert isinstance(node, autograd.function.FunctionCtx) and type(autograd.Function) is autograd.function.FunctionMeta
    (first,) = autograd.grad(y.sum(), a, create_graph=True)
    yield first, autograd.grad(first.sum(), a)
    with pytest.raises(RuntimeError, match="after they have already been freed"):
        _ = node.saved_tensors


@matches_pytorch
def test_setup_context_receives_defaults_and_keywords(torch):
    def setup_context(ctx, inputs, output):
        ctx.scale = inputs[1]

    scaled = function(
        torch, lambda x, scale=2: x * scale, lambda ctx, grad: (grad * ctx.scale, None), setup_context=setup_context
    )
    x = sample(torch, 2)
    yield torch.autograd.grad(scaled(x).sum(), x), torch.autograd.grad(scaled(x, scale=5).sum(), x)


@pytest.mark.parametrize("through_view", [False, True])
@matches_pytorch
def test_mark_dirty(torch, through_view):
    class Exp(torch.autograd.function.InplaceFunction):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x.exp_())
            ctx.save_for_backward(x)
            return x

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_tensors[0]

    x = sample(torch, 2, 2)
    base = x.clone()
    target = base[1] if through_view else base
    yield Exp.apply(target) is target, base._version, node_name(base), torch.autograd.grad((base * base).sum(), x)
    with pytest.raises(RuntimeError, match="leaf Variable that requires grad"):
        Exp.apply(x)


@pytest.mark.parametrize("materialize", [True, False])
@matches_pytorch
def test_outputs_without_a_gradient(torch, materialize):
    received = []

    def forward(ctx, x):
        constant = x * 3
        ctx.mark_non_differentiable(constant)
        ctx.set_materialize_grads(materialize)
        return x * 2, x * 4, constant, x.long(), "text"

    outputs = function(torch, forward, lambda ctx, *grads: received.extend(grads) or grads[0])(sample(torch, 2))
    outputs[0].sum().backward()
    yield outputs, received


@matches_pytorch
def test_outputs_that_are_not_new(torch):
    x = sample(torch, 2)
    same = function(torch, lambda ctx, x: x)(x)
    yield same is x, same._base is x, node_name(same), x.is_leaf
    with pytest.raises(RuntimeError, match="Output 0 of Mine is a view and is being modified inplace"):
        function(torch, lambda ctx, x: x)(x.clone()).mul_(2)
    first, second = function(torch, lambda ctx, x: (x * 2,) * 2, lambda ctx, a, b: 2 * (a + b))(x)
    yield first is second, torch.autograd.grad((first * second).sum(), x)


@matches_pytorch
def test_once_differentiable(torch):
    double = function(torch, lambda ctx, x: x * 2, torch.autograd.function.once_differentiable(lambda ctx, g: g * 2))
    x = sample(torch, 2)
    (first,) = torch.autograd.grad((double(x) ** 2).sum(), x, create_graph=True)
    yield first
    with pytest.raises(RuntimeError, match="marked with @once_differentiable"):
        first.sum().backward()


@pytest.mark.parametrize("torch", [eg, pytorch], ids=["refused here", "dropped in PyTorch"])
def test_once_differentiable_never_drops_a_term(torch):
    backward = torch.autograd.function.once_differentiable(lambda ctx, g: 2 * ctx.saved_tensors[0] * g)
    square, x = function(torch, lambda ctx, x: ctx.save_for_backward(x) or x * x, backward), sample(torch)
    (first,) = torch.autograd.grad(square(x) + x * x, x, create_graph=True)
    second = outcome(lambda: torch.autograd.grad(first, x)[0].item())
    assert second == (RuntimeError if torch is eg else 2)  # the truth is 4


def marking(name, chosen=lambda x: x):
    return lambda ctx, x: getattr(ctx, name)(chosen(x)) or x * 2


@pytest.mark.parametrize(
    ("forward", "backward", "error", "phrase"),
    [
        (None, lambda ctx, g: (g, g), RuntimeError, r"incorrect number of gradients \(expected 1, got 2\)"),
        (None, lambda ctx, g: 3, RuntimeError, "expected Variable or None"),
        (None, lambda ctx, g: g[:1], RuntimeError, "MineBackward returned an invalid gradient at index 0"),
        (marking("save_for_backward", len), None, TypeError, "can only save variables"),
        (marking("save_for_forward", len), None, AssertionError, "expects all arguments to be tensors"),
        (marking("set_materialize_grads", len), None, TypeError, "set_materialize_grads"),
        (marking("mark_dirty"), None, RuntimeError, "were not returned as output"),
    ],
)
@matches_pytorch
def test_mistakes(torch, forward, backward, error, phrase):
    with pytest.raises(error, match=phrase):
        function(torch, forward or (lambda ctx, x: x * 2), backward)(sample(torch, 2).clone()).sum().backward()


@matches_pytorch
def test_missing_and_doubled_methods(torch):
    class Nothing(torch.autograd.Function):
        pass

    class ForwardOnly(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)

    x = sample(torch)
    with pytest.raises(NotImplementedError, match="must implement the forward"):
        Nothing.apply(x)
    with pytest.raises(NotImplementedError, match="must implement either the backward or vjp"):
        ForwardOnly.apply(x).backward()
    with pytest.raises(RuntimeError, match="Implementing both 'backward' and 'vjp'"):
        function(torch, ForwardOnly.forward, vjp=lambda ctx, grad: grad)(x).backward()
    with pytest.warns(DeprecationWarning), pytest.raises(RuntimeError, match="Legacy autograd function"):
        ForwardOnly()(x)
    with pytest.warns(UserWarning, match="was not an input"):
        yield function(torch, lambda ctx, x: ctx.mark_dirty(y := x * 2) or y)(x)
