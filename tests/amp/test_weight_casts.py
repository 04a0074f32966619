"""An autocast region casts each weight once."""

import weakref

import numpy as np
import pytest
from side_by_side import matches_pytorch

import eagergrad as eg


def cast_node(torch, weight):
    return torch.mm(torch.ones(2, 2), weight).grad_fn.next_functions[1][0]


@matches_pytorch
def test_which_uses_share_a_cast(torch):
    weight = torch.ones(2, 2, requires_grad=True)
    for cached in (True, False):
        with torch.autocast("cpu", cache_enabled=cached):
            first, activation = cast_node(torch, weight), weight * 2
            with torch.autocast("cpu"):
                yield cast_node(torch, weight) is first
            yield cast_node(torch, weight) is first, cast_node(torch, activation) is cast_node(torch, activation)
            torch.clear_autocast_cache()
            yield cast_node(torch, weight) is first
            last = cast_node(torch, weight)
        with torch.autocast("cpu"):
            yield cast_node(torch, weight) is last


def doubled_by_a_step(weight):
    weight.grad = -weight.detach()
    eg.optim.SGD([weight], lr=1).step()


@pytest.mark.parametrize(
    "double", [doubled_by_a_step, lambda w: w.data.mul_(2), lambda w: setattr(w, "data", w.data * 2)]
)
def test_a_weight_that_changes_is_cast_again(double):
    weight = eg.ones(1, 1, requires_grad=True)
    with eg.autocast("cpu"):
        before = weight @ weight
        double(weight)
        assert (before.item(), (weight @ weight).item()) == (1, 4)


def test_a_weight_that_numpy_can_change_is_cast_at_each_use():
    memory = np.ones((1, 1), np.float32)
    weight = eg.from_numpy(memory).requires_grad_()
    with eg.autocast("cpu"):
        before = weight @ weight
        memory *= 2
        assert (before.item(), (weight @ weight).item()) == (1, 4)


@pytest.mark.parametrize("look", [eg.no_grad, eg.inference_mode])
def test_a_use_without_recording_does_not_cost_a_later_one_its_gradient(look):
    weight = eg.ones(1, 1, requires_grad=True)
    with eg.autocast("cpu"):
        with look():
            weight @ weight
        (weight @ weight).backward()
        (weight @ weight).backward()
    assert weight.grad.item() == 4


def test_a_traced_cast_does_not_outlive_its_trace():
    layer, x = eg.nn.Linear(2, 2), eg.ones(1, 2)
    with eg.autocast("cpu"):
        results = [layer(x), eg.compile(layer, fullgraph=True)(x), eg.vmap(layer)(x), layer(x)]
    assert all(eg.equal(each, results[0]) for each in results)


def test_leaving_the_region_frees_the_casts():
    weight = eg.ones(1, 1, requires_grad=True)
    with eg.autocast("cpu"):
        weight @ weight
    gone = weakref.ref(weight)
    del weight
    assert gone() is None
