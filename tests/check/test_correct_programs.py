"""Correct programs raise no alarm, and a reference that cannot run says why."""

import jax.numpy as jnp
import numpy as np
import pytest

import eagergrad as torch
import eagergrad.nn.functional as F
from eagergrad import check, nn
from eagergrad.utils.checkpoint import checkpoint

REFERENCES = ("each node", "jax.vjp", "finite differences", "PyTorch")


def points():
    return torch.tensor([[0.0, 1.0, -1.5], [1.0, 0.3, 2.0]], requires_grad=True)


def smooth():
    return torch.tensor([[0.4, 1.2, -1.5], [0.7, 0.3, 2.1]], requires_grad=True)


def unusual(report):
    """The references that did not simply agree."""
    assert report.ok, report
    assert tuple(outcome.reference for outcome in report.outcomes)[:4] == REFERENCES
    return {each.reference: f"{each.status}: {each.detail}" for each in report.outcomes if each.status != "agrees"}


@pytest.mark.parametrize(
    "fn",
    [
        torch.abs,
        lambda x: x.clamp(0, 1),
        lambda x: (x * 0).norm() + x,
        lambda x: (x * 0).std() + x,
        lambda x: torch.atan2(x, x[0, 0] * 1),
        lambda x: torch.zeros(2, 3).index_put((torch.tensor([0, 0]),), x),
        lambda x: F.embedding(torch.tensor([0, 1]), x, padding_idx=0),
    ],
)
def test_a_difference_of_convention_is_explained(fn):
    report = check.gradients(fn, (points(),))
    assert unusual(report)["jax.vjp"].startswith("explained") and "PyTorch" not in unusual(report)
    assert "Backward" in report.notes[0]


def test_other_kinks_pass():
    def fn(x):
        return F.relu(x) + F.leaky_relu(x) + F.hardtanh(x) + x.t().max(0).values.sum() + x.maximum(x.flip(0))

    assert "kink" in unusual(check.gradients(fn, (points(),)))["finite differences"]


class Relu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.where(x > 0, x, 0)

    @staticmethod
    def backward(ctx, g):
        return g * (ctx.saved_tensors[0] >= 0)


def test_a_function_may_take_either_side_of_its_kink():
    assert "kink" in check.gradients(Relu.apply, (points(),)).notes[0]


@pytest.mark.parametrize("order", [1, 2])
def test_writes_through_views(order):
    def fn(x):
        y = x * 2
        row = y[0]
        y[:, 1:].mul_(x[:, :2])
        y.t()[0] += row[1:].exp()
        out = torch.zeros(3, 3)
        out[1:] = y
        out.diagonal().tanh_()
        return out, row.unbind()

    assert unusual(check.gradients(fn, (smooth(),), order=order)) == {}


def test_a_deep_float32_model():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.linear = nn.LayerNorm(16), nn.Linear(16, 16, bias=False)

        def forward(self, x):
            return x + F.gelu(self.linear(self.norm(x))) * 3

    torch.manual_seed(0)
    model = nn.Sequential(*(Block() for _ in range(24)), nn.Linear(16, 16), nn.BatchNorm1d(16), nn.ReLU())
    assert unusual(check.gradients(model, (torch.randn(4, 16),))) == {}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_other_dtypes(dtype):
    x = smooth().to(dtype)
    assert unusual(check.gradients(lambda x: (x.exp() @ x.t()).softmax(0), (x,))) == {}


def test_infinite_outputs_and_gradients_that_are_only_noise():
    def fn(x, y):
        return x.masked_fill(x < 0, -torch.inf).log_softmax(1), y.float().softmax(1).sum()

    assert unusual(check.gradients(fn, (smooth(), smooth()))) == {}


def test_outputs_without_history_and_constants_in_a_coarser_dtype():
    def fn(x):
        mean = torch.zeros(3, dtype=x.dtype)
        return F.batch_norm(x, mean, mean + 1, training=True), mean, torch.kaiser_window(5)

    assert unusual(check.gradients(fn, (smooth().double(),))) == {}


def test_complex_gradients_are_converted_and_the_convention_is_noted():
    z = torch.tensor([3 + 4j, 1 - 2j], requires_grad=True)
    report = check.gradients(lambda z: (z * z.conj()).real + z.exp(), (z,), lambda z: jnp.abs(z) ** 2 + jnp.exp(z))
    assert unusual(report) == {} and "conjugate" in report.notes[0]


def scaled_without_grad(x):
    with torch.no_grad():
        scale = x.sum()
    return x * scale


@pytest.mark.parametrize(
    ("fn", "reference", "reason"),
    [
        (lambda x: x * x.detach(), "finite differences", "detach at"),
        (lambda x: x * x.data, "finite differences", "detach at"),
        (scaled_without_grad, "finite differences", "no_grad at"),
        (lambda x: x * x.sum().item(), "finite differences", "reads values into Python"),
        (lambda x: F.dropout(x.sin(), 0.5), "PyTorch", "draws random numbers"),
    ],
)
def test_what_cannot_run_is_skipped_with_the_reason(fn, reference, reason):
    found = unusual(check.gradients(fn, (smooth(),)))
    assert list(found) == [reference] and found[reference].startswith("skipped") and reason in found[reference]


def test_a_hook_that_changes_a_gradient():
    def fn(x):
        y = x.sin()
        y.register_hook(lambda grad: -grad)
        return y * 2

    found = unusual(check.gradients(fn, (smooth(),)))
    assert list(found) == ["jax.vjp", "finite differences"] and "hook" in found["jax.vjp"]


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoints(reentrant):
    report = check.gradients(lambda x: checkpoint(lambda y: y.sin() * y, x, use_reentrant=reentrant), (smooth(),))
    assert unusual(report).keys() <= {"PyTorch"}


class Rounded(torch.autograd.Function):
    surrogate = True
    forward = staticmethod(lambda ctx, x: x.round())
    backward = staticmethod(lambda ctx, g: g)


def test_a_declared_surrogate():
    found = unusual(check.gradients(lambda x: Rounded.apply(x.sin() * 3) * x, (smooth(),)))
    assert found["jax.vjp"].startswith("explained") and "surrogate" in found["finite differences"]


class InNumpy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.from_numpy(np.sin(x.detach().numpy()))

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0].cos()


def test_finite_differences_vouch_for_what_jax_cannot_follow():
    found = unusual(check.gradients(lambda x: InNumpy.apply(x * 2), (smooth(),)))
    assert list(found) == ["jax.vjp"] and "InNumpy.forward" in found["jax.vjp"]


def test_with_no_reference_the_report_is_not_ok():
    report = check.gradients(lambda x: x.detach() * torch.rand(3), (smooth(),))
    assert (report.ok, bool(report), report.status) == (False, False, "error")


def test_a_check_leaves_everything_as_it_was():
    model, x, counter = nn.Sequential(nn.BatchNorm1d(3), nn.Dropout()), smooth(), torch.zeros(())
    before = {name: value.tolist() for name, value in model.state_dict().items()}, torch.get_rng_state().tolist()
    assert check.gradients(model, (x,)).ok and check.gradients(lambda x, c: x * c.add_(1), (x, counter)).ok
    after = {name: value.tolist() for name, value in model.state_dict().items()}, torch.get_rng_state().tolist()
    assert before == after and counter.item() == 0 and counter._version == 0
    assert x.grad is None and x.dtype is torch.float32 and model[0].weight.grad is None


def test_a_modules_port_gets_its_parameters_by_name_on_another_device():
    report = check.gradients(nn.Linear(3, 2), (smooth(),), lambda p, x: x @ p["weight"].T + p["bias"], device="cpu:1")
    assert unusual(report) == {} and report.outcomes[-1].detail == "outputs and 3 gradients"


@pytest.mark.parametrize(
    ("fn", "inputs", "options", "phrase"),
    [
        (3, (), {}, "fn must be"),
        (torch.sin, smooth(), {}, "inputs must be a tuple"),
        (torch.sin, (torch.ones(2),), {}, "requires grad"),
        (lambda x: None, (smooth(),), {}, "returns no tensor"),
        (torch.sin, (smooth(),), {"order": 3}, "order must be"),
        (torch.sin, (smooth(),), {"rtol": -1}, "rtol must be"),
    ],
)
def test_bad_arguments_are_named(fn, inputs, options, phrase):
    with pytest.raises((TypeError, ValueError), match=phrase):
        check.gradients(fn, inputs, **options)


def test_every_node_watches_a_training_step_without_changing_it():
    def step():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(inplace=True), nn.Dropout())
        x = points()
        out = model(x)
        (slope,) = torch.autograd.grad(out.sum(), x, create_graph=True)
        (F.cross_entropy(out, torch.tensor([0, 3])) + slope.pow(2).sum() + x.abs().sum()).backward()
        return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])

    with check.every_node() as tally:
        watched = step()
    assert tally.agreed > 8 and len(tally.explained) == 1 and not tally.unchecked
    torch.testing.assert_close(watched, step())
