"""What a user's type checker sees: one run of mypy, outside the repository, with the package as an installed one."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import eagergrad

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "docs" / "examples"
# Strict, except that a script need not annotate its own functions. The examples' other libraries are not under test.
SETTINGS = """
[mypy]
strict = True
disallow_untyped_defs = False
disallow_untyped_calls = False
[mypy-matplotlib.*,optax.*,PIL.*,safetensors.*,scipy.*,sklearn.*,tensorboard.*,tqdm.*,transformers.*]
follow_imports = skip
ignore_missing_imports = True
"""
RETURN_ANYTHING = set(re.sub("#.*", "", (HERE / "return_anything.txt").read_text()).split())


@pytest.fixture(scope="module")
def survey():
    run = subprocess.run([sys.executable, HERE / "survey.py"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def revealing(number, name, modules):
    """A line that shows a name's type. It is imported if it can be, since a function may hide its module."""
    module, _, member = name.rpartition(".")
    if module in modules:
        return f"from {module} import {member} as _{number}; reveal_type(_{number})  # {name}"
    return f"reveal_type({name})  # {name}"


@pytest.fixture(scope="module")
def report(survey, tmp_path_factory):
    """mypy's messages, as the line of source and the text, by file."""
    project = tmp_path_factory.mktemp("project")
    for example in EXAMPLES.glob("*.py"):
        # Some are PyTorch programs, for `eagergrad run`.
        source = re.sub(r"^import torch$", "import eagergrad as torch", example.read_text(), flags=re.M)
        (project / example.name).write_text(re.sub(r"^(from|import) torch\b", r"\1 eagergrad", source, flags=re.M))
    for name in ("usage", "mistakes"):
        shutil.copy(HERE / f"{name}.py", project)
    lines = [revealing(number, name, survey["modules"]) for number, name in enumerate(survey["names"])]
    (project / "names.py").write_text("\n".join(["import eagergrad", "tensor = eagergrad.ones(1)", *lines]))
    (project / "misspelt.py").write_text("\n".join(["import eagergrad", *misspelt_names(survey)]))
    (project / "mypy.ini").write_text(SETTINGS)
    # mypy takes what is on PYTHONPATH as installed: it needs `py.typed`, and reports none of its own errors.
    site = tmp_path_factory.mktemp("site")
    shutil.copytree(Path(eagergrad.__file__).parent, site / "eagergrad", ignore=shutil.ignore_patterns("__pycache__"))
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


def misspelt_names(survey):
    # `ops` makes a namespace of any name.
    return [f"{module}.no_such_name" for module in survey["modules"] if module != "eagergrad.ops"]


def test_the_stubs_are_up_to_date(survey):
    assert survey["stale stubs"] == [], "run `python -m eagergrad._stubs`"


def test_every_name_in_a_stub_exists(survey):
    assert survey["only in stubs"] == []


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


def test_a_misspelt_name_is_an_error_in_every_module(survey, report):
    refused = [line for line, text in report["misspelt.py"] if 'has no attribute "no_such_name"' in text]
    assert refused == misspelt_names(survey), "give a module its `__getattr__` with `_lazy.attach`"


def test_every_public_name_has_a_type(report):
    assert [each for each in report["names.py"] if each[1].startswith("error")] == []
    types = {
        line.split("  # ")[1].removeprefix("eagergrad."): text.split('"', 1)[1][:-1]
        for line, text in report["names.py"]
    }
    assert len(types) > 3000
    vague = {name for name, type in types.items() if type == "Any" or type.endswith("-> Any")}
    assert not vague - RETURN_ANYTHING, f"annotate, or explain in return_anything.txt: {vague - RETURN_ANYTHING}"
    assert sorted(RETURN_ANYTHING - vague) == []
