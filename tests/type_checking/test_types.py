"""What a user's type checker sees: one run of mypy, outside the repository, with the package as an installed one."""

import ast
import inspect
import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import eagergrad
from eagergrad import _stubs

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "docs" / "examples"
# Strict, except that a script need not annotate its own functions. The examples' other libraries are not under test.
SETTINGS = """
[mypy]
strict = True
disallow_untyped_defs = False
disallow_untyped_calls = False
[mypy-matplotlib.*,optax.*,PIL.*,safetensors.*,scipy.*,sklearn.*,tensorboard.*,tqdm.*]
follow_imports = skip
ignore_missing_imports = True
"""
RETURN_ANYTHING = set(re.sub("#.*", "", (HERE / "return_anything.txt").read_text()).split())


def public_names():
    """What public modules define, gather or load on first use, each layer's `forward`, and `Tensor`'s members."""
    for module in _stubs.public_modules():
        gathers = Path(module.__file__).with_suffix(".pyi").exists()
        names = {*getattr(module, "__all__", ()), *_stubs.lazy_names(module)}
        for name, value in vars(module).items():
            is_own = getattr(value, "__module__", None) == module.__name__
            if is_own or (gathers and name != "annotations"):
                names.add(name)
        yield from (f"{module.__name__}.{name}" for name in sorted(names) if name[0] != "_")
    for name, value in vars(eagergrad.nn).items():
        if isinstance(value, type) and issubclass(value, eagergrad.nn.Module):
            yield f"eagergrad.nn.{name}.forward"
    for name in dir(eagergrad.Tensor):
        is_operator = name.startswith("__") and inspect.isfunction(getattr(eagergrad.Tensor, name))
        if name[0] != "_" or is_operator:
            yield f"tensor.{name}"


def revealing(number, name):
    """A line that shows a name's type. It is imported if it can be, since a function may hide its module."""
    module, _, member = name.rpartition(".")
    if module in sys.modules:
        return f"from {module} import {member} as _{number}; reveal_type(_{number})  # {name}"
    return f"reveal_type({name})  # {name}"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """mypy's messages, as the line of source and the text, by file."""
    project = tmp_path_factory.mktemp("project")
    for example in EXAMPLES.glob("*.py"):
        # Some are PyTorch programs, for `eagergrad run`.
        source = re.sub(r"^import torch$", "import eagergrad as torch", example.read_text(), flags=re.M)
        (project / example.name).write_text(re.sub(r"^(from|import) torch\b", r"\1 eagergrad", source, flags=re.M))
    for name in ("usage", "mistakes"):
        shutil.copy(HERE / f"{name}.py", project)
    lines = ["import eagergrad", "tensor = eagergrad.ones(1)", *map(revealing, itertools.count(), public_names())]
    (project / "names.py").write_text("\n".join(lines))
    (project / "misspelt.py").write_text("\n".join(["import eagergrad", *misspelt_names()]))
    (project / "mypy.ini").write_text(SETTINGS)
    # mypy takes what is on PYTHONPATH as installed: it needs `py.typed`, and reports none of its own errors.
    site = tmp_path_factory.mktemp("site")
    shutil.copytree(_stubs.ROOT, site / "eagergrad", ignore=shutil.ignore_patterns("__pycache__"))
    command = [sys.executable, "-m", "mypy", "--no-error-summary", f"--cache-dir={os.devnull}", "."]
    run = subprocess.run(
        command, cwd=project, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True
    )
    assert run.returncode == 1 and not run.stderr, run.stdout + run.stderr
    sources = {path.name: path.read_text().splitlines() for path in project.glob("*.py")}
    messages = {name: [] for name in sources}
    for file, line, text in re.findall(r"^(\w+\.py):(\d+): (error: .*|note: Revealed .*)$", run.stdout, re.M):
        messages[file].append((sources[file][int(line) - 1], text))
    return messages


def misspelt_names():
    # `ops` makes a namespace of any name.
    return [f"{each.__name__}.no_such_name" for each in _stubs.public_modules() if each is not eagergrad.ops]


def test_the_stubs_are_up_to_date():
    written = {path: path.read_text() for path in _stubs.ROOT.rglob("*.pyi")}
    assert written == _stubs.stubs(), "run `python -m eagergrad._stubs`"


def test_every_name_in_a_stub_exists():
    missing = []
    for path in _stubs.ROOT.rglob("*.pyi"):
        name = ".".join(path.relative_to(_stubs.ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
        module = __import__(name, fromlist=["_"])
        statements = ast.parse(path.read_text()).body
        classes = [each.name for each in statements if isinstance(each, ast.ClassDef)]
        declared = classes if module is eagergrad.return_types else ast.literal_eval(statements[-1].value)
        missing += [f"{name}.{each}" for each in declared if not hasattr(module, each)]
    assert missing == []


def test_the_examples_pass(report):
    examples = [path.name for path in EXAMPLES.glob("*.py")]
    assert "digits.py" in examples
    assert {name: report[name] for name in examples if report[name]} == {}


def test_common_calls_have_exact_types(report):
    assert report["usage.py"] == []


def test_mistakes_are_errors(report):
    expected = {line for line in (HERE / "mistakes.py").read_text().splitlines() if "  # [" in line}
    assert {line for line, _ in report["mistakes.py"]} == expected
    assert [(line, text) for line, text in report["mistakes.py"] if not text.endswith(line.split("  # ")[1])] == []


def test_a_misspelt_name_is_an_error_in_every_module(report):
    refused = [line for line, text in report["misspelt.py"] if 'has no attribute "no_such_name"' in text]
    assert refused == misspelt_names()


def test_every_public_name_has_a_type(report):
    assert [each for each in report["names.py"] if each[1].startswith("error")] == []
    types = {
        line.split("  # ")[1].removeprefix("eagergrad."): text.split('"', 1)[1][:-1]
        for line, text in report["names.py"]
    }
    assert len(types) > 3000
    vague = {name for name, type in types.items() if type == "Any" or type.endswith("-> Any")}
    assert sorted(vague - RETURN_ANYTHING) == [], "annotate these, or give the reason in return_anything.txt"
    assert sorted(RETURN_ANYTHING - vague) == []
