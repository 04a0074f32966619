"""Print docs/ops.md, the list of ops, from the table of samples."""

from __future__ import annotations

import functools
import gc
import importlib
import inspect
import pkgutil
from typing import Any

from eagergrad import _ops, _samples
from eagergrad._autograd.op import Op
from eagergrad._autograd.variants import Variant

_NAMESPACES = ("", "special.", "linalg.", "fft.", "nn.functional.")
_INTRODUCTION = """\
# Ops

Every op here has a row of sample calls in `eagergrad/_samples`, on which the tests compare it with PyTorch, finite
differences and JAX. Signatures are PyTorch's, and [differences.md](differences.md) lists what is not the same.
"Methods" names the op's `Tensor` methods, of which those that end in an underscore work in place.

† marks an op whose forward kernel and backward rule share a hand-written derivative. `jax.vjp` is no independent check
of it, so only finite differences and PyTorch vouch for its gradient.

`make docs` writes this page from the rows.
"""


def declared_ops() -> list[Op]:
    """The library's ops, and any others that this process has made so far. A variant is not one of its own."""
    for module in pkgutil.walk_packages(_ops.__path__, f"{_ops.__name__}."):
        importlib.import_module(module.name)
    return [each for each in gc.get_objects() if issubclass(type(each), Op) and type(each) is not Variant]


def _find(path: str) -> Any:
    return functools.reduce(getattr, filter(None, path.split(".")), importlib.import_module("eagergrad"))


def _identity(function: Any) -> int:
    """Each spelling has its own wrapper, which looks for overrides."""
    return id(getattr(function, "__wrapped__", function))


def _spellings() -> dict[int, set[str]]:
    """The public paths of each function, by its identity."""
    paths: dict[int, set[str]] = {}
    for prefix in _NAMESPACES:
        for name, member in list(vars(_find(prefix)).items()):
            # The functions that work in place load on first use, so they may or may not be there.
            if callable(member) and not name.startswith("_") and not name.endswith("_"):
                paths.setdefault(_identity(member), set()).add(prefix + name)
    return paths


def _line(name: str, spellings: dict[int, set[str]], marked: set[str]) -> str:
    function, tensor = _find(name), _find("Tensor")
    others = sorted(spellings.get(_identity(function), set()) - {name})
    top_level = [each for each in (name, *others) if "." not in each]
    methods = [each + suffix for each in top_level[:1] for suffix in ("", "_") if hasattr(tensor, each + suffix)]
    summary = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split()).replace("|", "\\|")
    mark = " †" if any(each.rpartition(".")[2] in marked for each in (name, *others)) else ""
    return f"| {_quoted([name, *others])}{mark} | {_quoted(methods)} | {summary} |"


def _quoted(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _title(family: str) -> str:
    """What the module says that it holds samples of."""
    subject = (
        (inspect.getdoc(getattr(_samples, family)) or family).partition(". ")[0].removeprefix("Samples of ").rstrip(".")
    )
    return subject[0].upper() + subject[1:]


def page() -> str:
    spellings, listed, sections = _spellings(), set(), [_INTRODUCTION]
    marked = {op.name for op in declared_ops() if op.shares_derivative}
    for family, rows in _samples.table().items():
        lines = []
        for name in sorted({row.name for row in rows}):
            if name not in listed:
                listed |= {name, *spellings.get(_identity(_find(name)), ())}
                lines.append(_line(name, spellings, marked))
        if lines:
            title = _title(family)
            sections.append(
                "\n".join([f"## {title}", "", "| Op | Methods | What it gives |", "|---|---|---|", *lines, ""])
            )
    return "\n".join(sections)


if __name__ == "__main__":
    print(page(), end="")
