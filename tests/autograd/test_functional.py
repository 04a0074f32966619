import re

import pytest
from side_by_side import matches_pytorch, outcome, sample

PRODUCTS = ["vjp", "jvp", "vhp", "hvp"]


def scalar(a, b):
    return (a.exp() * (b * b).sum() * a).sum()


def pair(a, b):
    return a.exp() * b.sum(), b * b


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("name", PRODUCTS)
@matches_pytorch
def test_products(torch, name, create_graph):
    xs, vs = ((sample(torch, 2, seed=n), sample(torch, 3, seed=n)) for n in (0, 1))
    function = getattr(torch.autograd.functional, name)
    results = function(pair if name in ("vjp", "jvp") else scalar, xs, vs, create_graph)
    yield results
    if create_graph:
        yield torch.autograd.grad(results[1][0].sum(), (*xs, vs[0]))
    with torch.no_grad():
        yield function(lambda a: a**3, sample(torch), create_graph=create_graph)


@pytest.mark.parametrize(
    "options", [{}, {"create_graph": True}, {"vectorize": True}, {"vectorize": True, "strategy": "forward-mode"}]
)
@matches_pytorch
def test_jacobian_and_hessian(torch, options):
    grad = "strategy" not in options  # which blocks of zeros then require grad depends on the formulas
    functional, xs = torch.autograd.functional, (sample(torch, 2, grad=grad), sample(torch, 3, grad=grad))
    yield functional.jacobian(pair, xs, **options)
    yield functional.jacobian(lambda a: a[:, None] * a, xs[0], **options)
    yield functional.jacobian(lambda a: a * 2, sample(torch, grad=grad), **options)
    options = {name.replace("strategy", "outer_jacobian_strategy"): value for name, value in options.items()}
    yield functional.hessian(scalar, xs, **options)
    yield functional.hessian(lambda a: (a**3).sum(), xs[0], **options)


def message(function, *args, **kwargs):
    """The result, or what the error blames."""
    try:
        return function(*args, **kwargs)
    except (RuntimeError, TypeError) as error:
        blamed = re.search(r"\w+ of the user-provided function( with respect to input \d)?", str(error))
        return type(error), blamed[0] if blamed else str(error).split(". ")[0].rstrip(".")


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("name", [*PRODUCTS, "jacobian", "hessian"])
@matches_pytorch
def test_results_that_do_not_depend_on_the_input(torch, name, strict, create_graph):
    x, outside = sample(torch), sample(torch, seed=1)
    for func in (lambda a: a.detach().clone(), lambda a: outside * 2, lambda a: a.clone(), lambda a: a * outside):
        yield message(getattr(torch.autograd.functional, name), func, x, strict=strict, create_graph=create_graph)


@pytest.mark.parametrize("name", PRODUCTS)
@matches_pytorch
def test_bad_arguments(torch, name):
    function, x = getattr(torch.autograd.functional, name), sample(torch, 2)
    yield message(function, torch.sum, (x, 2), x)
    yield message(function, lambda a: (a.sum(), "text"), x, x)
    yield message(function, torch.sin, x)
    yield message(function, torch.sin, x, x[:1])
    yield message(function, torch.sin, x, (x, x))
    yield message(function, lambda a: (a.sum(), a.sum()), x, x)


@matches_pytorch
def test_options_that_exclude_each_other(torch):
    jacobian, x = torch.autograd.functional.jacobian, sample(torch, 2)
    yield outcome(jacobian, torch.sin, x, strict=True, vectorize=True)
    yield outcome(jacobian, torch.sin, x, create_graph=True, vectorize=True, strategy="forward-mode")
    yield outcome(jacobian, torch.sin, x, strategy="sideways")


@matches_pytorch
def test_a_hessian_of_a_tensor_that_requires_grad_is_differentiable(torch):
    x = sample(torch, 3)
    hessian = torch.func.hessian(lambda x: (x**3).sum().tanh() * x[1].exp())(x)
    yield hessian.detach(), torch.autograd.grad(hessian.square().sum(), x)
