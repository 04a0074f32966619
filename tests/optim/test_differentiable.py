"""Steps that the tape records."""

import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg

CONFIGURATIONS = [
    ("SGD", {"weight_decay": 0.1, "maximize": True}),
    ("Adam", {"weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {}),
    ("RMSprop", {"momentum": 0.5, "centered": True}),
    ("Adagrad", {"lr_decay": 0.1}),
    ("Adadelta", {"weight_decay": 0.1}),
    ("Adamax", {}),
    ("NAdam", {"weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("RAdam", {}),
    ("ASGD", {"t0": 2, "lambd": 0.1}),
    ("Rprop", {}),
]


def unrolled(torch, name, start, steps, **options):
    """The optimiser, after some steps from a copy of `start`."""
    weight = start.clone()
    optimizer = getattr(torch.optim, name)([weight], **{"lr": 0.1, "differentiable": True, **options})
    for _ in range(steps):
        (weight.grad,) = torch.autograd.grad((weight.clone() - 0.3).abs().pow(3).sum(), weight, create_graph=True)
        optimizer.step()
        state = optimizer.state[weight]  # PyTorch's next step would overwrite some of what this one saved
        state.update({key: value.clone() for key, value in state.items()})
    return weight, optimizer


@pytest.mark.parametrize(("name", "options"), CONFIGURATIONS)
@matches_pytorch
def test_the_gradient_through_several_steps(torch, name, options):
    start = sample(torch, 3)
    weight, optimizer = unrolled(torch, name, start, 7, **options)
    # In single precision, in which PyTorch's recorded steps compute their bias corrections.
    yield {key: value.detach().float() for key, value in optimizer.state[weight].items()}
    yield (
        optimizer.state[weight].get("step"),
        weight.float(),
        torch.autograd.grad(weight.square().sum(), start)[0].float(),
    )


@pytest.mark.parametrize("name", ["SGD", "Adam"])
@matches_pytorch
def test_a_complex_parameter(torch, name):
    start = sample(torch, 3, dtype="complex128")
    weight, _ = unrolled(torch, name, start, 2)
    yield weight.cfloat(), torch.autograd.grad(weight.abs().sum(), start)[0].cfloat()


def test_hyperparameters_get_gradients():
    start = sample(eg, 2)

    def with_adamw(lr, beta1, beta2, weight_decay):
        return unrolled(eg, "AdamW", start, 2, lr=lr, betas=(beta1, beta2), weight_decay=weight_decay)[0]

    def with_sgd(start, lr, momentum):
        return unrolled(eg, "SGD", start, 2, lr=lr, momentum=momentum)[0]

    numbers = [eg.tensor(value, dtype=eg.float64, requires_grad=True) for value in (0.1, 0.8, 0.9, 0.2)]
    assert eg.autograd.gradcheck(with_adamw, numbers)
    assert eg.autograd.gradcheck(with_sgd, (start, *numbers[:2]))


@matches_pytorch
def test_the_option_and_not_the_grad_mode_decides(torch):
    leaf = sample(torch, 2)
    for weight in (leaf, leaf.clone()):
        weight.grad = torch.ones_like(leaf)
        with torch.no_grad():
            yield outcome(torch.optim.SGD([weight], differentiable=True).step), weight


@matches_pytorch
def test_radam_has_a_finite_gradient_before_it_trusts_the_variance(torch):
    grad, weight = torch.zeros(2, requires_grad=True), torch.ones(2)
    weight.grad = grad
    torch.optim.RAdam([weight], differentiable=True).step()
    yield torch.autograd.grad(weight.sum(), grad)
