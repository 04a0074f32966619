"""Flax and Equinox models as ports, and the map between their weights and a Module's."""

import doctest

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import eagergrad as torch
from eagergrad import check, nn
from eagergrad.check._compare import Tolerance
from eagergrad.check._examination import Examination
from eagergrad.check._subject import Subject

linen, eqx = (pytest.importorskip(name) for name in ("flax.linen", "equinox"))


def only_port(fn, inputs, port):
    return Examination(Subject.of(fn, inputs), 1, Tolerance()).report({}, port, differentiates=False)


def images():
    return (torch.randn(2, 4, 4, 4),)  # every layout has this shape


def convolutional():
    torch.manual_seed(0)
    layers = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Tanh(), nn.Dropout(), nn.ConvTranspose2d(4, 4, 2, 2)
    return nn.Sequential(*layers)


class LinenConvolutional(linen.Module):
    momentum: float = 0.9

    @linen.compact
    def __call__(self, x, train):
        x = linen.Conv(4, (3, 3))(x)
        x = linen.BatchNorm(use_running_average=not train, momentum=self.momentum)(x)
        return linen.ConvTranspose(4, (2, 2), (2, 2))(linen.Dropout(0.5, deterministic=not train)(jnp.tanh(x)))


def nnx_convolutional():
    if jax.__version_info__ >= (0, 12):
        pytest.skip("Flax's NNX does not import on this JAX")
    nnx = pytest.importorskip("flax.nnx")

    class Convolutional(nnx.Module):
        def __init__(self, rngs):
            self.stem, self.norm = nnx.Conv(4, 4, (3, 3), rngs=rngs), nnx.BatchNorm(4, momentum=0.9, rngs=rngs)
            self.drop, self.grow = nnx.Dropout(0.5, rngs=rngs), nnx.ConvTranspose(4, 4, (2, 2), (2, 2), rngs=rngs)

        def __call__(self, x):
            return self.grow(self.drop(jnp.tanh(self.norm(self.stem(x)))))

    return Convolutional(nnx.Rngs(0))


@pytest.mark.parametrize("port", [LinenConvolutional, nnx_convolutional])
def test_layouts_are_found_and_buffers_compared(port):
    report = only_port(convolutional(), images(), port())
    assert report.ok and "2 buffers" in report.outcomes[-1].detail, report
    assert report.as_dict()["weight_map"]["layout"] == "inputs channels last; outputs channels last (0)"
    assert "transpose(2, 3, 1, 0)" in str(report) and "AMBIGUOUS: paired by order" in str(report)
    assert any("unbiased" in note for note in report.notes)


def test_a_wrong_momentum():
    divergence = only_port(convolutional(), images(), LinenConvolutional(momentum=0.99)).divergence
    assert (divergence.kind, divergence.module) == ("state", "1")
    assert "linen.BatchNorm" in divergence.port_lines[0].site.code and "BatchNorm_0" in divergence.port_lines[0].layer


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(4, 4)
        self.attention = nn.MultiheadAttention(4, 2, dropout=0.1, batch_first=True)
        self.blocks = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))
        self.head = nn.Linear(4, 4, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens):
        x = self.embed(tokens)
        x = self.attention(x, x, x)[0]
        for block in self.blocks:
            x = block(x).tanh()
        return self.head(x)


class LinenStep(linen.Module):
    @linen.compact
    def __call__(self, x, _):
        return jnp.tanh(linen.Dense(4)(x)), None


class LinenEncoder(linen.Module):
    @linen.compact
    def __call__(self, tokens):
        embed = linen.Embed(4, 4, name="embed")
        x = linen.MultiHeadDotProductAttention(2, dropout_rate=0.1, name="attention")(embed(tokens))
        scanned = linen.scan(LinenStep, variable_axes={"params": 0}, split_rngs={"params": True}, length=3)
        return embed.attend(scanned(name="blocks")(x, None)[0])


def test_fused_stacked_and_tied_weights_convert_both_ways():
    module, tokens = Encoder(), torch.tensor([[0, 3, 1], [2, 2, 1]])
    report = only_port(module, (tokens,), LinenEncoder())
    assert report.ok, report
    weights = check.map_weights(module, LinenEncoder(), (tokens,))
    doubled = weights.to_torch(jax.tree.map(lambda array: 2 * array, weights.to_jax()))
    torch.testing.assert_close(doubled, {name: 2 * each for name, each in module.state_dict().items()})
    np.testing.assert_array_equal(weights.to_jax(doubled)["params"]["embed"]["embedding"], doubled["head.weight"])


class EquinoxNet(eqx.Module):
    layers: list
    activation: object

    def __init__(self, activation):
        key, self.activation = jax.random.key(0), activation
        grow = eqx.nn.ConvTranspose2d(4, 4, 2, 2, key=key)
        self.layers = [eqx.nn.Conv2d(4, 4, 3, key=key), grow, eqx.nn.Dropout(), eqx.nn.Linear(4, 4, key=key)]

    def __call__(self, x, key):
        x = self.layers[1](self.activation(self.layers[0](x)))
        return self.layers[3](self.layers[2](x, key=key).mean((1, 2)))


def test_an_equinox_model_is_mapped_over_the_batch():
    pooling = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    module = nn.Sequential(nn.Conv2d(4, 4, 3), nn.SiLU(), nn.ConvTranspose2d(4, 4, 2, 2), *pooling, nn.Linear(4, 4))
    report = only_port(module, images(), EquinoxNet(jax.nn.silu))
    assert report.ok and "one example at a time" in str(report), report
    divergence = only_port(module, images(), EquinoxNet(jax.nn.relu)).divergence
    assert divergence.operation == "silu" and "self.activation" in divergence.port_lines[0].site.code


def test_a_jitted_function_is_not_taken_for_a_model():
    port = eqx.filter_jit(lambda p, x: x @ p["weight"].T + p["bias"])
    assert only_port(nn.Linear(3, 2), (torch.randn(4, 3),), port).ok


def test_weights_that_only_one_side_has():
    inputs = (torch.randn(4, 3),)
    extra = only_port(nn.Linear(3, 2, bias=False), inputs, linen.Dense(2))
    assert extra.status == "mismatch" and "only the port would train params/bias" in extra.outcomes[-1].detail
    missing = only_port(nn.Linear(3, 2), inputs, linen.Dense(2, use_bias=False))
    assert missing.status == "mismatch" and "only in PyTorch: bias" in str(missing)


def test_a_model_that_cannot_be_compared_is_not_ok():
    x, port = torch.randn(4, 3, requires_grad=True), eqx.nn.Linear(5, 2, key=jax.random.key(0))
    assert "does not run on the inputs" in str(report := only_port(nn.Linear(3, 2), (x,), port))
    assert report.status == "error"


def test_bad_arguments_are_named():
    layer, port = nn.Linear(3, 2), eqx.nn.Linear(3, 2, key=jax.random.key(0))
    with pytest.raises(TypeError, match="must be a Flax"):
        check.map_weights(layer, jnp.sin)
    with pytest.raises(TypeError, match="must be a Module"):
        check.map_weights(torch.sin, port)
    with pytest.raises(ValueError, match="`inputs` must be given"):
        check.map_weights(layer, linen.Dense(2))
    with pytest.raises(ValueError, match="must have shape"):
        check.map_weights(layer, port).to_jax({"weight": torch.ones(3, 2)})
    with pytest.raises(KeyError, match="no weight named"):
        check.map_weights(layer, port).to_jax({"kernel": torch.ones(2, 3)})


@pytest.mark.parametrize("name", check.__all__)
def test_the_examples_in_docstrings(name):
    example = doctest.DocTestParser().get_doctest(getattr(check, name).__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner().run(example) == (0, len(example.examples)) and example.examples
