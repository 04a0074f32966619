"""The benchmarks' steps are the same computation on every peer. Nothing here is timed."""

import dataclasses
import json

import numpy as np
import pytest
import torch

import eagergrad as eg
from benchmarks import jax_steps, report, steps, torch_steps
from benchmarks.problems import SMALL
from benchmarks.programs import PROGRAMS
from benchmarks.real_models import MODELS

TINY = {
    name: dataclasses.replace(problem, batch=3, width=8, depth=1 + (problem.depth > 4) * 2, length=4)
    for name, problem in SMALL.items()
    if name != "mlp_wide"
}


def losses(trainer, count):
    return [float(trainer[0]()) for _ in range(count)]


@pytest.mark.parametrize("problem", TINY.values(), ids=TINY)
def test_every_peer_trains_alike_and_compiled_steps_settle(problem, compilations, monkeypatch):
    compile = eg.compile
    monkeypatch.setattr(eg, "compile", lambda step: compile(step, fullgraph=True), raising=False)
    expected = losses(torch_steps.trainer(torch, problem, compiled=False), 10)
    compiled = torch_steps.trainer(eg, problem, compiled=True)
    early = losses(compiled, 3)
    with compilations() as seen:
        late = losses(compiled, 7)
    assert seen == []
    others = torch_steps.trainer(eg, problem, compiled=False), jax_steps.trainer(problem, jitted=True)
    for found in (early + late, *(losses(each, 10) for each in others)):
        np.testing.assert_allclose(found, expected, rtol=1e-5)
        np.testing.assert_allclose(found[-1] - found[0], expected[-1] - expected[0], rtol=0.02)


@pytest.mark.parametrize("name", PROGRAMS)
def test_whole_programs_agree_with_pytorch(name):
    np.testing.assert_allclose(PROGRAMS[name](eg, "cpu"), PROGRAMS[name](torch, "cpu"), rtol=2e-3)


@pytest.mark.parametrize("name", ["mlp", "lstm"])
def test_models_of_real_sizes_start_alike_and_train_alike(name):
    found, expected = (losses(MODELS[name](framework, "cpu")[1:], 2) for framework in (eg, torch))
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-5)
    np.testing.assert_allclose(found[1] - found[0], expected[1] - expected[0], rtol=0.05)


def test_peers_that_disagree_stop_the_run():
    with pytest.raises(SystemExit, match="second gives the losses"):
        steps._check_agreement("step", SMALL["mlp_small"], {"first": [1.0], "second": [1.01]})


def test_a_missing_peer_is_reported_and_left_out_of_the_means(tmp_path):
    times = {"one": {"a": "not installed", "b": 2.0, "c": 8.0}, "two": {"a": 1.0, "b": 2.0, "c": 2.0}}
    reference, table = report.ratios(times)
    assert (reference, table["geometric mean"]) == ("b", pytest.approx({"b": 1, "c": 2}))
    report.write(tmp_path, {"device": "cpu"}, {"Ratios": table})
    assert "a is missing: not installed" in (tmp_path / "results.md").read_text()
    assert json.loads((tmp_path / "results.json").read_text())["tables"]["Ratios"]["one"]["c"] == 4
