"""Faults planted deep inside a larger function are caught, and pinned to their node."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import eagergrad as torch
import eagergrad.nn.functional as F
from eagergrad import check
from eagergrad._autograd.op import Op


def randn(*shape, seed=0, dtype=torch.float32):
    return torch.tensor(np.random.default_rng(seed).standard_normal(shape), dtype=dtype, requires_grad=True)


def around(middle):
    def network(x, w):
        hidden = torch.tanh(x @ w)
        hidden = hidden + middle(hidden, w)  # the planted line
        return torch.tanh(hidden @ w).sum(0)

    return network


PLANTED_LINE = inspect.getsourcelines(around)[1] + 3


def function_of(forward, backward):
    class Planted(torch.autograd.Function):
        @staticmethod
        def forward(ctx, a, b):
            ctx.save_for_backward(a, b)
            return forward(a, b)

        @staticmethod
        def backward(ctx, g):
            return backward(g, *ctx.saved_tensors)

    return Planted


def one_element_off(g, a, b):
    grad = g * b
    grad[2, 1] += 0.01
    return grad, g * a


def in_numpy(a, b):
    return torch.from_numpy(a.detach().numpy() * b.detach().numpy())


def overflowing(g, a, b):
    return g * (200 * a).exp() / (1 + (200 * a).exp()) * 200, None


# The forward, the backward, the input whose gradient is wrong, and what the report says of it.
FAULTS = {
    "sign": (torch.mul, lambda g, a, b: (-g * b, g * a), "a", "opposite sign"),
    "factor": (torch.mul, lambda g, a, b: (g * b, 2 * g * a), "b", "factor of 2"),
    "one percent": (torch.mul, lambda g, a, b: (1.01 * g * b, g * a), "a", "factor of 1.01"),
    "transposition": (torch.mm, lambda g, a, b: (g @ b.T, g.T @ a), "b", "transposed"),
    "missing term": (lambda a, b: a * b + a, lambda g, a, b: (g * b, g * a), "a", ""),
    "swapped": (torch.mul, lambda g, a, b: (g * a, g * b), "a", ""),
    "dropped": (torch.mul, lambda g, a, b: (g * b, None), "b", "zero everywhere"),
    "ignores its cotangent": (torch.mul, lambda g, a, b: (b, g * a), "a", ""),
    "permutation": (lambda a, b: a.flip(0) + b, lambda g, a, b: (g, g), "a", ""),
    "one element": (torch.mul, one_element_off, "a", "[2, 1]"),
    "behind NumPy": (in_numpy, lambda g, a, b: (g * b, 1.01 * g * a), "b", "finite differences"),
    "beside a kink": (lambda a, b: (a * (a > 0)).abs() + b, lambda g, a, b: (2 * g * (a > 0), g), "a", "factor of 2"),
    "overflow": (lambda a, b: F.softplus(200 * a), overflowing, "a", "nan"),
    "undeclared surrogate": (lambda a, b: a.round() + b, lambda g, a, b: (g, g), "a", "surrogate = True"),
}


def statuses(report):
    return {outcome.reference: outcome.status for outcome in report.outcomes}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_wrong_backward_is_pinned_to_its_node(kind):
    forward, backward, wrong, phrase = FAULTS[kind]
    report = check.gradients(around(function_of(forward, backward).apply), (randn(3, 3), randn(3, 3, seed=1)))
    assert not report.ok
    (fault,) = report.faults
    assert (fault.node, fault.site.file, fault.site.line) == ("PlantedBackward", __file__, PLANTED_LINE)
    assert fault.mismatch.tensor.endswith(f"({wrong})") and phrase in "\n".join(fault.lines())


def test_the_report_says_who_sides_with_whom():
    planted = function_of(*FAULTS["sign"][:2])
    report = check.gradients(around(planted.apply), (randn(3, 3), randn(3, 3, seed=1)))
    # PyTorch runs the same wrong backward.
    assert report.mismatches[0].sides == [["tape", "PyTorch"], ["jax.vjp", "finite differences"]]
    values = report.faults[0].mismatch.values
    assert values["tape"] == pytest.approx(-values["jax.vjp"])


def test_a_gradient_that_does_not_fit_is_a_fault_too():
    planted = function_of(torch.mul, lambda g, a, b: (g * b, (g * a)[1:]))
    (fault,) = check.gradients(around(planted.apply), (randn(3, 3), randn(3, 3, seed=1))).faults
    assert (fault.node, fault.site.line) == ("PlantedBackward", PLANTED_LINE) and "[2, 3]" in fault.advice


@pytest.mark.parametrize(("size", "dtype"), [(1e-8, torch.float32), (1.0, torch.bfloat16)])
def test_neither_a_tiny_gradient_nor_a_coarse_dtype_hides_a_fault(size, dtype):
    planted = function_of(lambda a, b: a * size, lambda g, a, b: (g * (1.01 * size), None))
    report = check.gradients(lambda x: planted.apply(x, x), (randn(3, 3, dtype=dtype),))
    assert [fault.node for fault in report.faults] == ["PlantedBackward"]


def test_a_missing_conjugate():
    def run(backward):
        planted = function_of(torch.mul, backward)
        network = around(lambda a, b: planted.apply(a * (1 + 2j), b * 1j).real)
        return check.gradients(network, (randn(3, 3), randn(3, 3, seed=1)))

    assert run(lambda g, a, b: (g * b.conj(), g * a.conj())).ok
    assert [fault.node for fault in run(lambda g, a, b: (g * b, g * a)).faults] == ["PlantedBackward"]


def test_a_fault_of_the_second_order_only():
    network = around(function_of(torch.mul, lambda g, a, b: (g * b.detach(), g * a)).apply)
    inputs = randn(3, 3), randn(3, 3, seed=1)
    assert check.gradients(network, inputs).ok
    (fault,) = check.gradients(network, inputs, order=2).faults
    assert (fault.node, fault.mismatch.order, fault.site.line) == ("PlantedBackward", 2, PLANTED_LINE)


def test_a_wrong_rule_of_a_declared_op_written_through_a_view():
    wrong = Op("planted", lambda x: jnp.sin(x), grads={"x": lambda grad, x: grad * jnp.sin(x)})

    def middle(a, b):
        a = a.clone()
        wrong(a[1], out=torch._autograd.inplace.IN_PLACE)
        return a

    report = check.gradients(around(middle), (randn(3, 3), randn(3, 3, seed=1)))
    assert [fault.node for fault in report.faults] == ["PlantedBackward0"]


def test_two_faults_that_cancel_are_both_found_and_the_later_comes_first():
    flipped = function_of(lambda a, b: a + 0 * b, lambda g, a, b: (-g, None))

    def middle(a, b):
        a = flipped.apply(a, b)
        return flipped.apply(a, b)

    report = check.gradients(around(middle), (randn(3, 3), randn(3, 3, seed=1)))
    assert statuses(report)["jax.vjp"] == "agrees" and not report.ok
    assert [fault.site.code for fault in report.faults] == ["return flipped.apply(a, b)", "a = flipped.apply(a, b)"]


def port_around(middle):
    def network(x, w):
        hidden = jnp.tanh(x @ w)
        return jnp.tanh((hidden + middle(hidden, w)) @ w).sum(0)

    return network


# The function, a right port, a wrong one, whether its forward differs, and the explanation.
PORTS = {
    "tanh GELU": (F.gelu, lambda a: jax.nn.gelu(a, approximate=False), jax.nn.gelu, True, "approximate=False"),
    "biased variance": (
        lambda a: a.var(0),
        lambda a: a.var(0, ddof=1),
        lambda a: a.var(0),
        True,
        "ddof=1",
    ),
    "no stop_gradient": (
        lambda a: a * a.detach(),
        lambda a: a * jax.lax.stop_gradient(a),
        lambda a: a * a,
        False,
        "stop_gradient",
    ),
    "abs at 0": (
        lambda a: (a - a[0, 0].item()).abs(),
        None,
        lambda a: jnp.abs(a - jax.lax.stop_gradient(a[0, 0])),
        False,
        "the derivative at 0 is 0",
    ),
}


@pytest.mark.parametrize("kind", PORTS)
def test_a_wrong_port(kind):
    original, right, wrong, forward_differs, explanation = PORTS[kind]

    def run(port):
        inputs = randn(3, 3), randn(3, 3, seed=1)
        return check.gradients(around(lambda a, b: original(a)), inputs, port_around(lambda a, b: port(a)))

    assert right is None or statuses(run(right))["port"] == "agrees"
    report = run(wrong)
    assert not report.ok and report.faults == []
    detail = report.outcomes[-1].detail
    assert ("the forward already differs" in detail) == forward_differs and "gradients differ for x, w" in detail
    assert explanation in report.divergence.cause


@pytest.mark.parametrize(
    ("fn", "port", "explanation"),
    [
        (F.leaky_relu, jax.nn.leaky_relu, "the slope"),
        (F.hardtanh, jax.nn.hard_tanh, "on a bound"),
        (lambda x: x.max(0).values, lambda x: x.max(0), "on a tie"),
        (lambda x: x.clamp(0, 2), lambda x: jnp.clip(x, 0, 2), "on a bound"),
    ],
)
def test_a_port_that_differs_by_convention_fails_with_the_explanation(fn, port, explanation):
    report = check.gradients(fn, (torch.tensor([0.0, 1.0, 1.0], requires_grad=True),), port)
    assert statuses(report)["port"] == "differs" and explanation in report.divergence.cause


@pytest.mark.parametrize(
    ("port", "phrase"), [(lambda x: x[:2], "forward already differs"), (lambda x: (x, x), "returns 2 arrays")]
)
def test_a_port_whose_outputs_have_another_form(port, phrase):
    report = check.gradients(lambda x: x * 1, (randn(3),), port)
    assert not report.ok and phrase in report.outcomes[-1].detail


def test_tolerances_can_be_given():
    planted = function_of(*FAULTS["one percent"][:2])
    assert check.gradients(planted.apply, (randn(3, 3), randn(3, 3, seed=1)), rtol=0.05).ok
    planted = function_of(torch.mul, lambda g, a, b: (g * b * (1 + 1e-8), g * a))
    inputs = randn(3, 3, dtype=torch.float64), randn(3, 3, seed=1, dtype=torch.float64)
    assert check.gradients(planted.apply, inputs).ok and not check.gradients(planted.apply, inputs, rtol=1e-11).ok


def test_every_node_raises_at_the_wrong_node_before_any_gradient_lands():
    x, w = randn(3, 3), randn(3, 3, seed=1)
    network = around(function_of(*FAULTS["sign"][:2]).apply)
    with pytest.raises(RuntimeError, match=f"(?s)PlantedBackward.*:{PLANTED_LINE}.*opposite sign"), check.every_node():
        network(x, w).sum().backward()
    assert x.grad is None


def test_every_node_checks_an_older_graph_as_far_as_it_can():
    loss = around(function_of(*FAULTS["sign"][:2]).apply)(randn(3, 3), randn(3, 3, seed=1)).sum()
    with pytest.raises(RuntimeError, match="PlantedBackward"), check.every_node():
        loss.backward()
    loss = randn(3).tanh().sum()
    with pytest.warns(UserWarning, match="could not check"), check.every_node():
        loss.backward()
