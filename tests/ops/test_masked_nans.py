"""A NaN or an infinity times a false mask is NaN. XLA would make the product a choice, and hide it."""

import math

import pytest
from side_by_side import matches_pytorch

import eagergrad as eg

VALUES = [math.nan, math.inf, 2.0, 3.0]
MASK = [False, False, False, True]
PRODUCTS = {
    "mask second": lambda x, mask: x * mask,
    "mask first": lambda x, mask: mask * x,
    "in place": lambda x, mask: x.clone().mul_(mask),
    "converted": lambda x, mask: x * mask.to(x.dtype),
    "copied": lambda x, mask: x * x.new_zeros(4).copy_(mask),
}


def value_and_gradient(torch, function, dtype="float32"):
    x = torch.tensor(VALUES, dtype=getattr(torch, dtype), requires_grad=True)
    result = function(x)
    return result, torch.autograd.grad(result, x, x.detach())[0]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", PRODUCTS)
@matches_pytorch
def test_a_product_with_a_mask_keeps_them(torch, name, dtype):
    yield value_and_gradient(torch, lambda x: PRODUCTS[name](x, torch.tensor(MASK)), dtype)


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_compiled_product_keeps_them(name):
    product = eg.compile(PRODUCTS[name], fullgraph=True)
    for result in value_and_gradient(eg, lambda x: product(x, eg.tensor(MASK))):
        assert result.isnan().tolist() == [True, True, False, False]


@pytest.mark.parametrize("name", ["dropout", "alpha_dropout"])
@matches_pytorch
def test_dropped_elements_keep_them(torch, name):
    yield value_and_gradient(torch, lambda x: getattr(torch.nn.functional, name)(x, 1.0, training=True))


@pytest.mark.parametrize("seed", [math.nan, math.inf])
@matches_pytorch
def test_a_margin_that_is_met_keeps_them(torch, seed):
    scores = torch.tensor([[5.0, 0.0, 4.5]], requires_grad=True)
    loss = torch.nn.functional.multi_margin_loss(scores, torch.tensor([0]))
    yield torch.autograd.grad(loss, scores, torch.tensor(seed))
