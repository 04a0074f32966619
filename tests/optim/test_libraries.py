"""What libraries build on: averaged models, wrapped optimisers and private helpers."""

import copy
import importlib
import warnings
import weakref

import pytest
from side_by_side import matches_pytorch, outcome

import eagergrad as eg


@pytest.mark.parametrize("kind", ["get_swa_multi_avg_fn", "get_ema_multi_avg_fn"])
@matches_pytorch
def test_an_averaging_function_gets_one_dtype_at_a_time(torch, kind):
    model, average, dtypes = torch.nn.BatchNorm1d(2), getattr(torch.optim.swa_utils, kind)(), set()
    model.num_batches_tracked = model.num_batches_tracked.double()

    def noting(averages, currents, count):
        dtypes.add(frozenset(str(each.dtype) for each in averages))
        average(averages, currents, count)

    averaged = torch.optim.swa_utils.AveragedModel(model, multi_avg_fn=noting, use_buffers=True)
    for value in (1.0, 2.0, 6.0):
        torch.nn.init.constant_(model.weight, value)
        averaged.update_parameters(model)
    yield averaged.state_dict(), dtypes


def test_a_wrapper_that_skips_the_constructor_can_be_scheduled_and_freed():
    class Wrapper(eg.optim.Optimizer):
        def __init__(self, inner):
            self.inner, self.param_groups = inner, inner.param_groups

        def step(self):
            return self.inner.step(lambda: 7)

    optimizer = Wrapper(eg.optim.SGD([eg.ones(1)], lr=1))
    scheduler, alive = eg.optim.lr_scheduler.ExponentialLR(optimizer, 0.5), weakref.ref(optimizer)
    with warnings.catch_warnings(action="error"):
        assert optimizer.step() == 7
        scheduler.step()
    assert scheduler.get_last_lr() == [0.5]
    del optimizer, scheduler
    assert alive() is None


@matches_pytorch
def test_swapped_in_parameters_and_state_take_the_step(torch):
    def step(params, state):
        with torch.optim.swap_in_optimizer_params_and_state(optimizer, params, state):
            optimizer.step()

    own, other = torch.ones(2), torch.zeros(2)
    own.grad, other.grad = torch.ones(2), torch.tensor([1.0, -3.0])
    optimizer = torch.optim.Adam([own], lr=0.1)
    yield outcome(step, {"weight": other}, optimizer.state_dict())
    optimizer.step()
    state = copy.deepcopy(optimizer.state_dict())
    state["param_groups"][0]["lr"] = 0.5
    step({"weight": other}, state)
    yield own, other, state, optimizer.state_dict()
    yield outcome(step, {}, state), outcome(step, {"weight": other}, state | {"param_groups": []})


@matches_pytorch
def test_the_private_helpers(torch):
    helpers = importlib.import_module(f"{torch.__name__}.optim.optimizer")

    class Mode(torch.optim.Optimizer):
        @helpers._use_grad_for_differentiable
        def step(self):
            self._accelerator_graph_capture_health_check()
            return torch.is_grad_enabled()

    params = [torch.ones(1), torch.ones(1, dtype=torch.complex64), torch.zeros(1)]
    yield [Mode(params, {"differentiable": flag}).step() for flag in (False, True)]
    groups = Mode._group_tensors_by_device_and_dtype([params, params], with_indices=True)
    yield groups[torch.device("cpu"), torch.float32], len(groups)
    yield helpers._default_to_fused_or_foreach(params, False), helpers._get_scalar_dtype()
    yield helpers._get_value(params[0]), helpers._to_scalar(params[0])
    others = list(params)
    helpers._view_as_real(params, others)
    yield params, others
