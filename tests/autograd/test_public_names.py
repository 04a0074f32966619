"""Each public name of `torch.autograd` exists and is tested, or the table of differences says why not."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

HERE = Path(__file__)
MODULES = ["autograd", "autograd.graph", "autograd.function", "autograd.functional", "autograd.forward_ad"]
TESTS = "".join(path.read_text() for path in HERE.parent.glob("test_*.py") if path != HERE)
DIFFERENCES = (HERE.parents[2] / "docs" / "differences.md").read_text()


def public_names(module):
    """What it exports, and what else autograd defines there. Its imports from elsewhere do not count."""

    def is_own(value):
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        if inspect.ismodule(value):
            return home.startswith(f"{module.__name__}.")
        return home == module.__name__ or (module.__name__ == "torch.autograd" and str(home).startswith("torch._C"))

    return {*module.__all__, *(name for name, value in vars(module).items() if name[0] != "_" and is_own(value))}


def listed_with_a_reason():
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in DIFFERENCES.splitlines() if line[:1] == "|"]
    return {name for row in rows if row[-1] for name in re.findall(r"`(?:\w+\.)*(\w+)`", row[0])}


@pytest.mark.parametrize("path", MODULES)
def test_every_name_is_tested_or_listed(path):
    ours, theirs = (importlib.import_module(f"{package}.{path}") for package in ("eagergrad", "torch"))
    names = public_names(theirs)
    present = {name for name in names if hasattr(ours, name)}
    assert names - present - listed_with_a_reason() == set()
    assert {name for name in present if not re.search(rf"[.\"]{name}\b", TESTS)} == set()
    assert {name for name in ours.__all__ if not hasattr(theirs, name)} == set()
