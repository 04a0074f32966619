"""A port's slip is located at its line, and a port that cannot be compared is never ok."""

import inspect
import json
import re

import jax
import jax.numpy as jnp
import pytest
from check import ports

import eagergrad as torch
import eagergrad.nn.functional as F
from eagergrad import check, nn
from eagergrad.check import _drawing
from eagergrad.check._compare import Tolerance
from eagergrad.check._examination import Examination
from eagergrad.check._subject import Subject

LINES = {
    name: number
    for number, line in enumerate(inspect.getsource(ports).splitlines(), 1)
    for name in re.findall(r"  # slip: (.*)", line)
}


def only_port(fn, inputs, port):
    return Examination(Subject.of(fn, inputs), 1, Tolerance()).report({}, port, differentiates=False)


def checked(build, slip=None):
    torch.manual_seed(0)
    return only_port(*build(slip))


def points():
    return torch.linspace(-2, 3, 12).reshape(4, 3).sin().requires_grad_()


def test_a_right_port_reads_buffers_and_tied_weights_and_is_compared_without_dropout():
    report = checked(ports.decoder)
    assert report.ok and report.divergence is None, report
    assert "dropout off" in report.outcomes[-1].detail and "dropout turned off" in report.notes[0]


def test_a_right_port_that_returns_buffers():
    report = checked(ports.recurrent)
    assert report.ok and "2 buffers" in report.outcomes[-1].detail, report


# The model, the kind of divergence, its module, the worst rank allowed for the slip's line, and the cause.
SLIPS = {
    "eps": (ports.decoder, "value", "layers.2.norm", 1, "eps is 0.001"),
    "eps outside": (ports.decoder, "value", "layers.2.norm", 1, None),
    "heads": (ports.decoder, "value", "layers.2", 3, None),
    "scale": (ports.decoder, "value", "layers.2", 1, None),
    "mask": (ports.decoder, "value", "layers.2", 3, None),
    "axis": (ports.decoder, "value", "layers.2", 1, None),
    "extra stop": (ports.decoder, "gradient", "layers.2", 1, None),
    "transpose": (ports.decoder, "value", "layers.2.out", 1, None),
    "bias": (ports.decoder, "value", "layers.2.out", 3, None),
    "gelu": (ports.decoder, "value", "layers.2", 1, "approximate=False"),
    "residual": (ports.decoder, "value", "layers.2", 3, None),
    "positions": (ports.decoder, "value", None, 3, None),
    "sum": (ports.decoder, "value", None, 3, None),
    "forget": (ports.recurrent, "value", "lstm", 1, None),
    "backward": (ports.recurrent, "gradient", "norm", 1, None),
    "no stop": (ports.recurrent, "gradient", None, 1, "by no_grad at"),
    "momentum": (ports.recurrent, "state", "norm", 1, None),
    "order": (ports.recurrent, "value", "head", 1, None),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_located(slip):
    build, kind, module, rank, cause = SLIPS[slip]
    report = checked(build, slip)
    divergence = json.loads(json.dumps(report.as_dict(), allow_nan=False))["divergence"]
    assert (report.status, divergence["kind"], divergence["module"]) == ("mismatch", kind, module), report
    assert (ports.__file__, LINES[slip]) in [(at["file"], at["line"]) for at in divergence["port_lines"][:rank]], report
    assert divergence["difference"] > 0 and str(report).splitlines()[1].startswith(f"  First divergence ({kind})")
    if slip == "gelu":
        assert divergence["difference"] < 5e-4  # the most by which the two forms differ
    assert cause in divergence["cause"] if cause else divergence["cause"] is None


def test_a_constant_rounded_to_float32_does_not_hide_a_later_slip():
    table = torch.arange(3.0).div(7).exp()

    def port(x):
        hidden = jnp.tanh(x * jnp.exp(jnp.arange(3.0) / 7))
        return jax.nn.gelu(hidden)

    report = only_port(lambda x: F.gelu((x * table).tanh()), (points(),), port)
    assert report.divergence.port_lines[0].site.code == "return jax.nn.gelu(hidden)"


def test_a_cut_is_not_blamed_for_a_slip_elsewhere():
    def port(x):
        return jax.nn.gelu(x * jax.lax.stop_gradient(x)).mean()

    report = only_port(lambda x: F.gelu(x * x.detach()).mean(), (points(),), port)
    assert "approximate=False" in report.divergence.cause and "needs jax.lax.stop_gradient" not in str(report)


class Reversal(torch.autograd.Function):
    surrogate = True
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, grad: -grad)


def test_a_wrong_rule_around_an_identity():
    @jax.custom_vjp
    def reversal(x):
        return x

    def backward(_, grad):
        return (-2 * grad,)

    reversal.defvjp(lambda x: (x, None), backward)
    report = only_port(lambda x: Reversal.apply(x.sin()).exp(), (points(),), lambda x: jnp.exp(reversal(jnp.sin(x))))
    assert (report.divergence.operation, report.divergence.port_lines[0].site.code) == ("sin", "return (-2 * grad,)")


def test_a_nan_gradient_is_located():
    def port(x):
        root = jnp.sqrt(x)
        return jnp.where(x > 0, root, 0)

    report = only_port(lambda x: x.clamp(min=1e-20).sqrt() * (x > 0), (points(),), port)
    assert not report.ok and "root = jnp.sqrt(x)" in [line.site.code for line in report.divergence.port_lines[:3]]
    json.dumps(report.as_dict(), allow_nan=False)


def test_dropout_does_not_excuse_a_wrong_port():
    report = check.gradients(nn.Sequential(nn.Linear(3, 3), nn.Dropout(inplace=True)), (points(),), lambda p, x: x * 0)
    assert report.status == "mismatch"


def test_a_port_that_cannot_be_compared_is_not_ok():
    report = check.gradients(lambda x: F.dropout(x + torch.randn(3)), (points(),), lambda x: x)
    assert report.status == "error" and str(report).startswith("NOT CHECKED: the port could not be compared")
    assert "test_ports.py:" in report.outcomes[-1].detail


def test_a_port_that_cannot_be_traced_still_fails():
    report = only_port(torch.sin, (points(),), lambda x: jnp.cos(x) if x.sum() < 100 else x)
    assert report.status == "mismatch" and report.divergence is None and "could not be located" in report.notes[0]


class Averaging(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("average", torch.zeros(3))

    def forward(self, x):
        self.average = (self.average + x.detach().mean(0)) / 2
        return x.sin()


def test_a_buffer_that_is_assigned_anew():
    model = Averaging()
    assert only_port(model, (points(),), lambda p, x: (jnp.sin(x), {"average": (p["average"] + x.mean(0)) / 2})).ok
    assert only_port(model, (points(),), lambda p, x: (jnp.sin(x), {"average": x.mean(0)})).status == "mismatch"
    assert "updates 1 buffer" in only_port(model, (points(),), lambda p, x: jnp.sin(x)).notes[0]
    misnamed = only_port(model, (points(),), lambda p, x: (jnp.sin(x), {"mean": x.mean(0)}))
    assert not misnamed.ok and "'mean' names no buffer" in misnamed.outcomes[-1].detail
    assert model.average.tolist() == [0, 0, 0]


def test_the_graph_marks_the_divergence():
    examination = Examination(Subject.of(lambda x: F.gelu(x * 2).exp(), (points(),)), 1, Tolerance())
    examination.report({}, lambda x: jnp.exp(jax.nn.gelu(x * 2)), differentiates=False)
    (marked,) = [line for line in _drawing.dot({"check": examination}).splitlines() if "FIRST DIVERGENCE" in line]
    assert "GeluBackward0" in marked
