"""`install`, the processes that a redirected program starts, and what `eagergrad run` says of a hidden error."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import eagergrad

NOTEBOOK = """
import inspect, json, subprocess, sys, os

import safetensors
import eagergrad

eagergrad.install()
eagergrad.install()
import torch.fx.node, torch.jit.annotations, safetensors.torch
from torch.nn.parallel.distributed import DistributedDataParallel

def child(code, **variables):
    return subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables, text=True).split()

torch.save(torch.nn.Sequential(torch.nn.Tanh()), "model.pt")
safetensors.torch.save_file({"x": torch.ones(1)}, "x.safetensors")
with safetensors.safe_open("x.safetensors", "pt") as file:
    loaded = file.get_tensor("x")
compiled = torch.compile(lambda x: torch.nn.functional.relu(torch.nn.Tanh()(x)), fullgraph=True)
print(json.dumps({
    "here": [torch is eagergrad, torch.is_strict(), torch.fx.node is eagergrad.fx.node, type(loaded) is torch.Tensor],
    "package": [torch.__name__, torch.__name__ == "torch", "torch" != torch.__name__, torch.__name__ == "eagergrad"],
    "names": [str(type(loaded)), str(torch.nn.Tanh), repr(loaded), f"{loaded[0]:.1f}"],
    "source": "class Tanh" in inspect.getsource(torch.nn.Tanh),
    "compiled": compiled(torch.zeros(1)).tolist(),
    "child": child("import torch.nn, eagergrad; print(torch is eagergrad, torch.is_strict(), torch.__version__)"),
    "asks first": child("from importlib.metadata import version; print(version('torch'))"),
    "safetensors first": child("import safetensors.torch as st; print(st.load_file('x.safetensors')['x'].item())"),
    "bystander": child("import sys, sitecustomize; print('eagergrad' in sys.modules, sitecustomize.OWNER)"),
    "opted out": child("import importlib.util as u; print(u.find_spec('torch').origin)", EAGERGRAD_REDIRECT="0"),
}))
"""

HIDING = """
import torch
print(torch.rand(2).tolist() if torch.manual_seed(7) else None)
try:
    import torch.no_such_part
except ImportError:
    pass
raise SystemExit("this feature needs a newer PyTorch")
"""


def python(folder, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("EAGERGRAD_")}
    paths = os.pathsep.join([str(Path(eagergrad.__path__[0]).parent), str(folder)])
    environment |= {"XDG_CACHE_HOME": str(folder / "cache"), "PYTHONPATH": paths}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    (folder / "sitecustomize.py").write_text("OWNER = 'user'")
    return folder


@pytest.fixture(scope="module")
def notebook(folder):
    finished = python(folder, "-c", NOTEBOOK)
    assert (finished.returncode, finished.stderr) == (0, "")
    return json.loads(finished.stdout)


def test_install_redirects_this_process(notebook):
    assert notebook["here"] == [True, False, True, True]


def test_the_package_and_its_classes_go_by_pytorchs_names(notebook, folder):
    assert notebook["names"] == [str(torch.Tensor), str(torch.nn.Tanh), "tensor([1.])", "1.0"]
    assert notebook["package"] == ["eagergrad", True, False, True]
    assert notebook["source"] and notebook["compiled"] == [0]
    assert type(torch.load(folder / "model.pt", weights_only=False)[0]) is torch.nn.Tanh


def test_a_child_is_redirected_however_it_first_meets_pytorch(notebook):
    version = f"2.13.0+eagergrad.{eagergrad.__version__}"
    assert notebook["child"] == ["True", "False", version]
    assert (notebook["asks first"], notebook["safetensors first"]) == ([version], ["1.0"])


def test_other_children_are_left_alone(notebook):
    assert notebook["bystander"] == ["False", "user"]
    assert notebook["opted out"] == [torch.__file__]


@pytest.fixture(scope="module")
def hiding(folder):
    (folder / "hiding.py").write_text(HIDING)
    return python(folder, "-m", "eagergrad", "run", "--rng", "pytorch", "hiding.py")


def test_a_failure_names_what_a_library_went_without(hiding):
    assert hiding.returncode == 1 and "needs a newer PyTorch" in hiding.stderr
    assert "what eagergrad lacks: torch.no_such_part\n" in hiding.stderr


def test_the_flag_chooses_pytorchs_random_numbers(hiding):
    assert json.loads(hiding.stdout) == torch.rand(2, generator=torch.Generator().manual_seed(7)).tolist()
