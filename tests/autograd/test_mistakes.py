"""What `gradcheck` refuses, and state that must not outlive a backward pass."""

import importlib

import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


@matches_pytorch
def test_gradcheck_refuses_outputs_that_change_their_type(torch):
    x = torch.ones(1, dtype=torch.float64, requires_grad=True)
    for fast_mode in (False, True):
        with pytest.raises(AssertionError, match="outputs with the same shape when inputs are perturbed"):
            torch.autograd.gradcheck(lambda x: torch.cat([x, x]) if x >= 1 else x, x, fast_mode=fast_mode)
        with pytest.raises(AssertionError, match="outputs with the same dtype when inputs are perturbed"):
            torch.autograd.gradcheck(lambda x: x.float() if x >= 1 else x, x, fast_mode=fast_mode)


def test_gradcheck_does_not_pass_over_tensors_in_containers():
    with pytest.raises(TypeError, match="a tensor or a tuple"):
        eg.autograd.gradcheck(lambda x: {"wrong": x.detach() + x}, sample(eg, 2))


@matches_pytorch
def test_gradcheck_on_odd_gradients(torch):
    def refuse_none(grad):
        if grad is None:
            raise RuntimeError("no gradient")

    def needs_a_gradient(x):
        y = x.clone()
        y.register_hook(refuse_none)
        return y

    with pytest.warns(UserWarning, match="New undefined gradient support checking"):
        yield torch.autograd.gradcheck(needs_a_gradient, sample(torch, 2), raise_exception=False)

    class ToDense(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.to_dense())
        backward = staticmethod(lambda ctx, grad: grad.to_sparse(1))

    with pytest.raises(RuntimeError, match="has incorrect sparse_dim"):
        torch.autograd.gradcheck(
            ToDense.apply, sample(torch, 2, 2, grad=False).to_sparse().requires_grad_(), masked=True
        )


@matches_pytorch
def test_the_deprecated_jacobians(torch):
    module = importlib.import_module(f"{torch.__name__}.autograd.gradcheck")
    a, b = sample(torch, 2, 2), sample(torch, 2)
    with pytest.warns(FutureWarning, match="private API"):
        yield module.get_numerical_jacobian(lambda inputs: inputs[0] @ inputs[1], (a, b))
        yield module.get_numerical_jacobian(lambda inputs: inputs[0] @ inputs[1], (a, b), target=b)
        yield module.get_analytical_jacobian((a, b), a @ b)
        yield outcome(module.get_analytical_jacobian, (a, b), a @ b, grad_out=2.0)


@matches_pytorch
def test_saved_tensors_hooks_end_with_the_pass_that_entered_them(torch):
    packed, x = [], sample(torch, 2)
    y = x * 2
    y.register_hook(lambda grad: torch.autograd.graph.saved_tensors_hooks(packed.append, lambda _: x).__enter__())
    y.sum().backward()
    x.sin()
    yield len(packed)


@matches_pytorch
def test_switches_and_questions(torch):
    autograd = torch.autograd
    with autograd._force_original_view_tracking(True):
        yield autograd.is_view_replay_enabled()
    yield autograd.is_view_replay_enabled(), autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(True)
    yield autograd.has_torch_function((torch.ones(1),)), autograd.kineto_available()
    yield autograd.ProfilerActivity.CPU.name, autograd.DeviceType.CUDA.name
    with autograd.profiler.profile() as profile, autograd.profiler.record_function("block"):
        pass
    yield [event.name for event in profile.function_events if isinstance(event, autograd.profiler_util.FunctionEvent)]
