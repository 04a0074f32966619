"""`eagergrad check`. Each launch starts PyTorch too, so one file answers many questions."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import eagergrad
from eagergrad._autograd import rules
from eagergrad._cli import main, process
from eagergrad._ops.nn.activations import GELUS

ROOT = Path(eagergrad.__path__[0]).parent
FILE = """\
import torch
from eagergrad import nn

print("noise")
SHIFT = torch.randn(3)

class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0]

def check_wrong():
    def fn(x):
        return Square.apply(x[1:]) + 1
    return fn, (torch.randn(3, requires_grad=True),)

def check_captured_tensors():
    layer, weight = nn.Linear(3, 3), torch.randn(3)
    return lambda x: layer(x * weight + SHIFT), (torch.randn(3, requires_grad=True),)

def check_captured_number():
    factor = torch.rand(()).item()
    return lambda x: x * factor, (torch.randn(3, requires_grad=True),)

def check_returns_nothing():
    pass

def check_bare_input():
    return torch.sin, torch.randn(3, requires_grad=True)

def check_raises():
    return lambda x: {}["mine"], (torch.randn(3, requires_grad=True),)
"""


def launch(folder, *arguments):
    environment = {"XDG_CACHE_HOME": str(folder)} | os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "eagergrad", "check", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    (folder / "checks.py").write_text(FILE)
    return folder


@pytest.fixture(scope="module")
def finished(folder):
    return launch(folder, "checks.py", "--json", "--graph", "tape.dot")


@pytest.fixture(scope="module")
def checks(finished):
    return json.loads(finished.stdout)["checks"]


def test_a_fault_has_its_node_line_input_and_values(checks):
    (fault,) = checks["check_wrong"]["faults"]
    assert (fault["node"], fault["site"]["line"], fault["backward"]["line"]) == ("SquareBackward", 19, 14)
    mismatch = fault["mismatch"]
    assert mismatch["tensor"] == "input 0 (x)" and mismatch["values"]["jax.vjp"] == 2 * mismatch["values"]["tape"]
    assert checks["check_wrong"]["mismatches"][0]["sides"] == [["tape", "PyTorch"], ["jax.vjp", "finite differences"]]


def test_pytorch_gets_our_random_tensors_or_is_skipped(checks):
    assert {each["status"] for each in checks["check_captured_tensors"]["references"].values()} == {"agrees"}
    assert checks["check_captured_number"]["ok"]
    assert "random numbers" in checks["check_captured_number"]["references"]["PyTorch"]["detail"]


def test_a_check_that_cannot_run_names_the_cause(finished, checks):
    assert finished.returncode == 2
    assert "but it returned NoneType" in checks["check_returns_nothing"]["error"]
    assert "inputs must be a tuple" in checks["check_bare_input"]["error"]
    traceback = checks["check_raises"]["traceback"]
    assert traceback.count("File ") == 1 and 'checks.py", line 37' in traceback and traceback in finished.stderr


def test_the_graph_shows_types_views_and_the_fault(folder, finished):
    graph = (folder / "tape.dot").read_text()
    assert "float32[2]" in graph and r"SliceBackward0\nview" in graph
    assert r"SquareBackward\nchecks.py:19\nWRONG GRADIENT" in graph and graph.count("WRONG") == 1


def test_the_example_of_the_docs(tmp_path):
    finished = launch(tmp_path, ROOT / "docs/examples/porting_bug.py")
    first, second, final = finished.stdout.split("check_")[1:]
    assert finished.returncode == 1 and "approximate=False" in first
    assert "the forward agrees; gradients differ for x\n" in second and "stop_gradient" in second
    assert final.startswith("final: ok") and "PyTorch             agrees" in final


def test_only_the_port(tmp_path):
    finished = launch(tmp_path, f"{ROOT}/docs/examples/porting_bug.py::second", "--only", "port", "--json")
    report = json.loads(finished.stdout)["checks"]["check_second"]
    assert finished.returncode == 1 and list(report["references"]) == ["port"]
    assert report["divergence"]["port_lines"][0]["code"].startswith("scale = ")


def test_one_check_where_pytorch_is_not_installed(folder, tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    finished = launch(tmp_path, f"{folder}/checks.py::check_captured_number")
    assert finished.returncode == 0 and "skipped    PyTorch is not installed" in finished.stdout


def test_a_file_without_checks(tmp_path):
    (tmp_path / "empty.py").write_text("")
    finished = launch(tmp_path, "empty.py")
    assert finished.returncode == 2 and "empty.py has no function named check_*" in finished.stderr


@pytest.fixture
def in_process(monkeypatch, capsys):
    monkeypatch.setattr(process, "keep_kernels", lambda: None)
    return lambda *arguments: (main(["check", *arguments]), *capsys.readouterr())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.py"], "no such file: absent.py"),
        ([__file__, "--graph", "absent/tape.dot"], "cannot write the graph"),
        (["--device", "tpu"], "jax[tpu]"),
        (["--only", "absent"], "no built-in op matches"),
    ],
)
def test_bad_arguments_are_named(in_process, arguments, cause):
    status, _, errors = in_process(*arguments)
    assert status == 2 and cause in errors


def test_the_sweep_counts_derived_kernels_apart(in_process):
    status, out, progress = in_process(
        "--only", "tanh", "--only", "linalg.householder_product", "--json", "--device", "cpu:1"
    )
    result = json.loads(out)
    assert status == 0 and "2/2" in progress and result["references"]["the CPU"] == 2
    assert result["backward_kernels"]["independent"] == ["tanh"] and len(result["backward_kernels"]["derived"]) == 1


def test_the_sweep_does_not_call_a_shared_derivative_independent(in_process):
    status, out, _ = in_process("--only", "nextafter", "--json")
    assert status == 0
    assert json.loads(out)["backward_kernels"] == {"independent": [], "derived": [], "shared": ["nextafter"]}


def test_the_sweep_finds_a_wrong_rule(in_process, monkeypatch):
    right = GELUS["none"]
    monkeypatch.setitem(GELUS, "none", type(right)("gelu", right.forward, grads={"x": rules.passthrough}))
    status, out, _ = in_process("--only", "nn.functional.gelu")
    assert status == 1 and "First node that goes wrong: GeluBackward0" in out
