"""GradScaler, against PyTorch on the CPU."""

import copy
import math

import pytest
from side_by_side import matches_pytorch, outcome

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def weight_and_optimizer(torch, dtype=None):
    weight = torch.tensor([1.0, -2.0], dtype=dtype, requires_grad=True)
    return weight, torch.optim.SGD([weight], lr=0.1)


@matches_pytorch
def test_the_scale_grows_and_backs_off_and_bad_steps_are_skipped(torch):
    scaler = torch.amp.GradScaler("cpu", init_scale=8.0, growth_factor=4.0, growth_interval=2)
    (first, one), (second, other) = weight_and_optimizer(torch), weight_and_optimizer(torch)
    for factor in (1, 1, 1, math.inf, 1, math.nan, 1, 1):
        one.zero_grad()
        other.zero_grad()
        torch.autograd.backward(scaler.scale([(first * first).sum() * factor, (second * second).sum()]))
        scaler.unscale_(other)
        yield first.grad.clone(), second.grad.clone()
        scaler.step(one)
        scaler.step(other)
        scaler.update()
        yield first, second, scaler.state_dict()
    resumed = torch.amp.GradScaler("cpu")
    resumed.load_state_dict(scaler.state_dict())
    yield resumed.state_dict(), resumed.scale(first), copy.deepcopy(scaler).state_dict()
    for new_scale in (3.0, torch.tensor(5.0)):
        scaler.update(new_scale)
        yield scaler.get_scale()


@matches_pytorch
def test_the_scale_never_grows_to_infinity(torch):
    scaler, (weight, optimizer) = torch.amp.GradScaler("cpu", 2.0**127, growth_interval=1), weight_and_optimizer(torch)
    scaler.scale(weight.sum() / 4).backward()
    scaler.step(optimizer)
    scaler.update()
    yield scaler.state_dict()


@matches_pytorch
def test_sparse_gradients(torch):
    table, scaler = torch.ones(3, 2, requires_grad=True), torch.amp.GradScaler("cpu")
    scaler.scale(torch.nn.functional.embedding(torch.tensor([0, 2, 0]), table, sparse=True).sum()).backward()
    scaler.step(torch.optim.SGD([table], lr=0.1))
    yield table, table.grad


@matches_pytorch
def test_without_a_gpu_the_default_scaler_only_steps(torch):
    with pytest.warns(UserWarning, match="CUDA is not available"):
        scaler = torch.cuda.amp.GradScaler()
    weight, optimizer = weight_and_optimizer(torch)
    scaler.scale(weight.sum()).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    yield weight, scaler.is_enabled(), scaler.get_scale(), scaler.state_dict()


@matches_pytorch
def test_calls_out_of_order(torch):
    scaler, (weight, optimizer) = torch.amp.GradScaler("cpu"), weight_and_optimizer(torch)
    yield outcome(scaler.step, optimizer), outcome(scaler.update), outcome(scaler.scale, 1.0)
    scaler.scale(weight.sum()).backward()
    yield outcome(scaler.update), outcome(scaler.step, optimizer, closure=print), outcome(scaler.load_state_dict, {})
    yield outcome(scaler.unscale_, optimizer), outcome(scaler.unscale_, optimizer), outcome(copy.deepcopy, scaler)
    yield outcome(scaler.step, optimizer), outcome(scaler.step, optimizer), outcome(scaler.unscale_, optimizer)
    half, of_half = weight_and_optimizer(torch, torch.float16)
    half.sum().backward()
    yield outcome(scaler.step, of_half), outcome(scaler.step, weight_and_optimizer(torch)[1])
    yield outcome(torch.amp.GradScaler, "cpu", growth_factor=1), outcome(torch.amp.GradScaler, "cpu", backoff_factor=1)
