"""`eagergrad run`. Each launch costs a second or two, so one script answers many questions."""

import json
import os
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import eagergrad
from eagergrad._cli import main, process
from eagergrad.torch_version import TorchVersion

SCRIPT = """
import importlib.metadata, importlib.util, json, os, sys

import torch
import torch.nn.functional as F
from torch.autograd.function import once_differentiable
from torch.nn.modules.linear import Linear
from torch.optim.sgd import SGD

import eagergrad, jax, neighbour, safetensors.torch

safetensors.torch.save_file({"x": torch.tensor([1.5, 2.0])}, "x.safetensors")

events = []
jax.monitoring.register_event_listener(lambda event, **details: events.append(event.rpartition("/")[2]))
x = torch.ones(3, requires_grad=True)
F.relu(x * 2).sum().backward()
try:
    import torch.no_such_part
except ModuleNotFoundError as error:
    missing = str(error)
aliases = {name: module for name, module in sys.modules.items() if name.partition(".")[0] == "torch"}
print(json.dumps({
    "same": [
        torch is eagergrad, neighbour.torch is eagergrad, F is eagergrad.nn.functional, Linear is eagergrad.nn.Linear,
        SGD is eagergrad.optim.SGD, once_differentiable is eagergrad.autograd.function.once_differentiable,
    ],
    "copies": [name for name, module in aliases.items() if module is not sys.modules["eagergrad" + name[5:]]],
    "found": [importlib.util.find_spec(name) is not None for name in ("torch", "torch.fft", "torch.no_such_part")],
    "versions": [torch.__version__, importlib.metadata.version("torch")],
    "safetensors": safetensors.torch.load_file("x.safetensors")["x"].tolist(),
    "missing": missing, "argv": sys.argv[1:], "name": __name__, "strict": torch.is_strict(), "grad": x.grad.tolist(),
    "preallocates": os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"],
    "loaded": events.count("cache_hits"), "compiled": events.count("cache_misses"),
}))
"""


def launch(folder, *arguments, **variables):
    dropped = ("CACHE_", "_CLIENT_", "EAGERGRAD_STRICT")
    environment = {
        **{name: value for name, value in os.environ.items() if not any(part in name for part in dropped)},
        **variables,
        "EAGERGRAD_JIT": "always",
        "XDG_CACHE_HOME": str(folder / "cache"),
        "PYTHONPATH": str(Path(eagergrad.__path__[0]).parent),
    }
    command = [sys.executable, "-m", "eagergrad", "run", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "program.py").write_text(SCRIPT)
    (folder / "neighbour.py").write_text("import torch")
    return folder


def answers(finished):
    assert (finished.returncode, finished.stderr) == (0, "")
    return json.loads(finished.stdout)


@pytest.fixture(scope="module")
def first(folder):
    return answers(launch(folder, "program.py", "--strict", "-m", "a b"))


@pytest.fixture(scope="module")
def second(folder, first):
    return answers(launch(folder, "--strict", "-m", "program", "--help"))


def test_torch_and_its_submodules_are_our_very_modules(first):
    assert all(first["same"]) and first["copies"] == []
    assert first["grad"] == [2, 2, 2]


def test_libraries_find_a_torch_of_the_right_release(first):
    assert first["found"] == [True, True, False]
    assert first["versions"] == [f"2.13.0+eagergrad.{eagergrad.__version__}"] * 2


def test_the_safetensors_package_works(first):
    assert first["safetensors"] == [1.5, 2.0]


def test_a_missing_submodule_says_so(first):
    assert first["missing"] == "No module named 'torch.no_such_part': eagergrad lacks it"


def test_arguments_after_the_program_are_its_own(first, second):
    assert (first["name"], first["argv"], first["strict"]) == ("__main__", ["--strict", "-m", "a b"], False)
    assert (second["name"], second["argv"], second["strict"]) == ("__main__", ["--help"], True)


def test_kernels_persist_in_the_users_cache_folder(folder, first, second):
    assert first["compiled"] > 0 and any((folder / "cache" / "eagergrad" / "kernels").iterdir())
    assert second["loaded"] > 0 and second["compiled"] == 0


def test_a_truncated_kernel_is_compiled_and_kept_again(folder, second):
    entries = sorted((folder / "cache" / "eagergrad" / "kernels").glob("*-cache"))
    for entry in entries:
        os.truncate(entry, 40)
    assert answers(launch(folder, "program.py"))["compiled"] > 0  # and JAX has warned of nothing
    assert {entry.stat().st_size > 40 for entry in entries if entry.exists()} == {True}


def test_the_cache_stays_within_its_limit(folder, second):
    kernels = folder / "cache" / "eagergrad" / "kernels"
    for entry in list(kernels.glob("*-cache")):
        entry.rename(entry.with_name(f"old_{entry.name}"))
    limit = max(entry.stat().st_size for entry in kernels.glob("*-cache")) + 100
    answers(launch(folder, "program.py", JAX_COMPILATION_CACHE_MAX_SIZE=str(limit)))
    assert 0 < sum(entry.stat().st_size for entry in kernels.glob("*-cache")) <= limit
    assert not list(kernels.glob("old_*"))


def test_a_gpus_memory_is_not_reserved_up_front(first):
    assert first["preallocates"] == "false"


def test_an_error_shows_only_the_programs_frames(tmp_path):
    (tmp_path / "fails.py").write_text("import torch\nraise KeyError('mine')")
    finished = launch(tmp_path, "fails.py")
    assert finished.returncode == 1 and finished.stderr.count("File ") == 1
    assert 'fails.py", line 2' in finished.stderr and finished.stderr.endswith("KeyError: 'mine'\n")


def test_importing_a_submodule_leaves_a_function_of_its_name_and_the_exit_status_is_kept(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real" / "__init__.py").write_text("from real.part import part")
    (tmp_path / "real" / "part.py").write_text("def part(): return 7")
    script = """
        from eagergrad._redirect import Alias
        Alias("other", "real").install()
        import other.part
        raise SystemExit(other.part())
    """
    (tmp_path / "exits.py").write_text(textwrap.dedent(script))
    assert launch(tmp_path, "exits.py").returncode == 7


@pytest.mark.parametrize(("arguments", "cause"), [([], "give a script"), (["absent.py"], "no such file: absent.py")])
def test_bad_arguments_are_named(arguments, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", *arguments])
    assert cause in capsys.readouterr().err


def test_a_missing_module_is_named(tmp_path):
    finished = launch(tmp_path, "-m", "json.tool.absent")
    assert finished.returncode == 2 and "no module named json.tool.absent" in finished.stderr


def test_a_process_that_holds_pytorch_is_not_redirected():
    with pytest.raises(RuntimeError, match="already imported"):
        process.stand_in_for_pytorch(strict=False)


def test_the_version_compares_by_release():
    version = TorchVersion("2.13.0+eagergrad.0.1.0")
    assert version > "2.9" and version >= (2, 13) and version < "2.14.0" and version == "2.13"
    assert type(pickle.loads(pickle.dumps(version))) is str
