import pytest
from side_by_side import matches_pytorch, outcome, sample

modes = pytest.mark.parametrize("fast", [False, True])


def square(torch, backward=None, jvp=None, materialize=True):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.save_for_forward(x)
            ctx.set_materialize_grads(materialize)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            return (backward or (lambda x, grad: 2 * x.conj() * grad))(*ctx.saved_tensors, grad)

        @staticmethod
        def jvp(ctx, tangent):
            return (jvp or (lambda x, tangent: 2 * x * tangent))(*ctx.saved_tensors, tangent)

    return Square.apply


@modes
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@matches_pytorch
def test_right_gradients_pass(torch, fast, dtype):
    def func(a, b, scale):
        return (a * b).sin() * scale, a.abs()

    inputs = sample(torch, 2, dtype=dtype), sample(torch, 2, seed=1), 3
    assert torch.autograd.gradcheck(func, inputs, fast_mode=fast, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(func, inputs, fast_mode=fast, check_fwd_over_rev=True)
    assert torch.autograd.gradgradcheck(square(torch), inputs[0], fast_mode=fast, gen_non_contig_grad_outputs=True)


@modes
@matches_pytorch
def test_each_kind_of_fault_is_named(torch, fast):
    x, z, calls = sample(torch, 2), sample(torch, 2, dtype="complex128"), iter(range(1, 1000))
    for func, point, phrase in [
        (square(torch, lambda x, g: x * g), x, "Jacobian mismatch for output 0 with respect to input 0"),
        (square(torch, lambda x, g: 2 * x * g), z, "While considering the imaginary part of complex outputs only"),
        (square(torch, jvp=lambda x, t: t * x), x, "Jacobian computed with forward mode mismatch"),
        (square(torch, lambda x, g: 2 * x * g * (1 + 1e-9 * next(calls))), x, "Backward is not reentrant"),
        (square(torch, lambda x, g: 2 * x * g + 1e-8), x, "backward not multiplied by grad_output"),
        (square(torch, lambda x, g: 2 * x * g if g is not None else x, materialize=False), x, "undefined or zero"),
        (lambda x: x.detach() * 2, x, "Numerical gradient for function expected to be zero"),
    ]:
        options = {"fast_mode": fast, "check_forward_ad": "forward" in phrase}
        with pytest.raises(RuntimeError, match=phrase):
            torch.autograd.gradcheck(func, point, **options)
        assert not torch.autograd.gradcheck(func, point, raise_exception=False, **options)
    with pytest.raises(RuntimeError, match="Jacobian mismatch"):
        torch.autograd.gradgradcheck(square(torch, lambda x, g: 2 * x.detach() * g), x, fast_mode=fast)


@matches_pytorch
def test_bad_inputs(torch):
    gradcheck, x = torch.autograd.gradcheck, sample(torch, 2)
    yield outcome(gradcheck, torch.sin, x.detach())
    yield outcome(gradcheck, torch.sin, x.expand(2, 2))
    yield outcome(gradcheck, torch.sin, x, check_backward_ad=False)
    yield outcome(gradcheck, lambda x: x.to_sparse(), x)
    with pytest.warns(UserWarning, match="is not a double precision"):
        gradcheck(lambda x: x * 2, sample(torch, 2, dtype="float32"), eps=1e-2, atol=1e-2)


@modes
@matches_pytorch
def test_edge_cases(torch, fast):
    def check(func, *inputs, **options):
        return outcome(torch.autograd.gradcheck, func, inputs, fast_mode=fast, **options)

    x = sample(torch, 2)
    yield check(lambda a, b: a * b, x, x)
    yield check(lambda a, b: a * 2, x, sample(torch, 2, seed=1))
    yield check(lambda a: a.sum(), sample(torch, 0))
    yield check(lambda a: a.sin(), sample(torch, 2, 2).t())
    yield check(lambda a: a, x, check_forward_ad=True)
    yield check(lambda a: torch.ones(2), x)
    sparse = sample(torch, 2, 2, grad=False).triu().to_sparse().requires_grad_()
    yield check(lambda a: a.to_dense(), sparse, masked=True)
    yield check(lambda a: a.to_dense(masked_grad=False), sparse, masked=False)
