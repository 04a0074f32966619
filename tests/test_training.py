"""The main job: real training, beside PyTorch and JAX."""

import pathlib
import re
import runpy

import jax
import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

import eagergrad as eg

EXAMPLES = pathlib.Path(__file__).parents[1] / "docs" / "examples"


def test_the_digits_example_learns_and_agrees_with_jax(capsys):
    runpy.run_path(str(EXAMPLES / "digits.py"), run_name="__main__")
    accuracy, difference = re.search(r"accuracy: (\S+)%.*jax.vjp: (\S+)", capsys.readouterr().out, re.S).groups()
    assert float(accuracy) >= 95
    assert float(difference) < 1e-6


def classifier(framework):
    nn, rng = framework.nn, np.random.default_rng(0)
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    with framework.no_grad():
        for parameter in model.parameters():
            parameter.copy_(framework.tensor(0.1 * rng.standard_normal(tuple(parameter.shape))))
    images, labels = load_digits(return_X_y=True)
    batches = (
        framework.tensor(images[:1280] / 16).float().view(20, 64, 64),
        framework.tensor(labels[:1280]).view(20, 64),
    )
    return model, *batches


@pytest.mark.parametrize("name, options", [("AdamW", {"lr": 3e-3}), ("SGD", {"lr": 0.1, "momentum": 0.9})])
def test_the_loss_curve_matches_pytorch(name, options):
    def curve(framework):
        model, images, labels = classifier(framework)
        optimizer = getattr(framework.optim, name)(model.parameters(), **options)
        for step in range(20):
            optimizer.zero_grad()
            loss = framework.nn.functional.cross_entropy(model(images[step]), labels[step])
            loss.backward()
            optimizer.step()
            yield loss.item()

    np.testing.assert_allclose(list(curve(eg)), list(curve(torch)), rtol=1e-4)


@pytest.mark.parametrize("name, options", [("AdamW", {}), ("SGD", {"momentum": 0.9})])
def test_a_loop_compiles_nothing_after_its_first_step(name, options, compilations):
    model, images, labels = classifier(eg)
    optimizer = getattr(eg.optim, name)(model.parameters(), lr=0.1, **options)

    def step(number):
        optimizer.param_groups[0]["lr"] = 0.1 / (1 + number)
        optimizer.zero_grad()
        loss = eg.nn.functional.cross_entropy(model(images[number] * (1 + number / 7)), labels[number])
        (loss ** (1 + number / 2)).backward()
        optimizer.step()
        return loss.item()

    with compilations() as first:
        step(0)
        jax.jit(lambda: 0)()  # another test may have compiled the step's kernels already
    with compilations() as later:
        for number in range(1, 6):
            step(number)
    assert first, "the listener must be able to see compilations"
    assert later == []
