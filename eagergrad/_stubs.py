"""Write the `.pyi` files that show type checkers and editors what a namespace loads on first use.

Run `python -m eagergrad._stubs` after changing a package's public names or `_compat/table.py`. A test compares the
files with what this would write.

A stub hides its source from mypy, so only packages and modules that define nothing get one. Any other module declares
its lazy names under `if TYPE_CHECKING`. Stand-ins are left out: they raise when used, and a checker may as well say so.
"""

from __future__ import annotations

import ast
import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

import eagergrad
from eagergrad import _lazy
from eagergrad._compat import answers, lookup, table
from eagergrad._ops import foreach, forms

ROOT = Path(eagergrad.__file__).parent
_HEADER = "# Written by `python -m eagergrad._stubs`. Do not edit."
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)

# The module that has a name and what it is called there. Without a module, the rest of its declaration.
Origin = tuple[str | None, str]


def public_modules(package: ModuleType = eagergrad) -> Iterator[ModuleType]:
    yield package
    for name in _submodule_files(package):
        yield from public_modules(importlib.import_module(f"{package.__name__}.{name}"))


def lazy_names(module: ModuleType) -> dict[str, Origin]:
    """The working names that the module's `__getattr__` finds, each from the place that it asks first."""
    namespace = module.__name__
    found: dict[str, Origin] = {name: (".", name) for name in (*_submodule_files(module), *_table_modules(module))}
    found |= _table_names(namespace)
    for name, home in _lazy.homes_by_namespace.get(namespace, {}).items():
        found[name] = (None, f" = Tensor.{name}") if home.endswith(".in_place_functions") else (home, name)
    if module is eagergrad:
        found |= dict.fromkeys(foreach.__all__, (None, ": _typing.Callable[..., _typing.Sequence[Tensor]]"))
    return found


def stubs() -> dict[Path, str]:
    """Each file, and its text."""
    modules = list(public_modules())
    parts = {ROOT / "return_types.pyi": _result_classes()}
    for module in modules:
        source = Path(inspect.getfile(module))
        tree = ast.parse(source.read_text(encoding="utf-8"))
        if _needs_stub(module, tree):
            parts[source.with_suffix(".pyi")] = _declarations(module, tree)
        for name in _table_modules(module):
            parts[source.with_name(f"{name}.pyi")] = _exports(_table_names(f"{module.__name__}.{name}"))
    return {path: "\n".join([_HEADER, *lines, ""]) for path, lines in parts.items()}


def _submodule_files(module: ModuleType) -> list[str]:
    return [each.name for each in pkgutil.iter_modules(getattr(module, "__path__", [])) if each.name[0] != "_"]


def _table_modules(module: ModuleType) -> list[str]:
    """A package's public submodules that are only a row of the table, in which something public works."""
    if not getattr(module, "__path__", None):
        return []
    rows = (f"eagergrad.{key}".rpartition(".") for key in table.ROWS if key)
    children = {name for parent, _, name in rows if parent == module.__name__ and name[0] != "_"}
    return [
        child
        for child in sorted(children.difference(_submodule_files(module)))
        if any(name[0] != "_" for name in _table_names(f"{module.__name__}.{child}"))
    ]


def _table_names(namespace: str) -> dict[str, Origin]:
    found: dict[str, Origin] = {}
    for name, entry in lookup.entries(namespace).items():
        home, is_elsewhere, other = entry.rpartition(":")
        module = f"eagergrad.{home}".rstrip(".")
        if not is_elsewhere and other:
            found[name] = f"eagergrad._compat.{'answers' if hasattr(answers, other) else 'helpers'}", other
        elif is_elsewhere and other not in lookup.entries(module):
            found[name] = module, other
        elif is_elsewhere and lookup.entries(module)[other]:
            found[name] = _table_names(module)[other]
    return found


def _needs_stub(module: ModuleType, tree: ast.Module) -> bool:
    is_package = bool(getattr(module, "__path__", None))
    if not is_package and any(isinstance(each, _DEFINITIONS) for each in tree.body):
        return False
    # Strict checkers take an imported name for private, unless a literal `__all__` lists it.
    lists = (each.value for each in tree.body if isinstance(each, ast.Assign) and _bound(each) == ["__all__"])
    listed = {item.value for each in lists for item in ast.walk(each) if isinstance(item, ast.Constant)}
    imports = (each for each in tree.body if isinstance(each, ast.ImportFrom) and each.module != "__future__")
    imported = {name for each in imports for name in _bound(each) if name[0] not in "_*"}
    return bool(lazy_names(module) or imported - listed)


def _bound(statement: ast.stmt) -> list[str]:
    """The names that a statement binds."""
    if isinstance(statement, _DEFINITIONS):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [each.asname or each.name for each in statement.names]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        names = (each for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))
        return [each.id for each in names if isinstance(each.ctx, ast.Store)]
    return []


def _declarations(module: ModuleType, tree: ast.Module) -> list[str]:
    """The module's imports, its public assignments and signatures, and its lazy names."""
    statements = list(_flattened(tree.body))
    imports = [each for each in statements if isinstance(each, ast.Import | ast.ImportFrom)]
    own = [each for each in statements if each not in imports]
    kept = [each for each in own if any(name[0] != "_" or name == "__version__" for name in _bound(each))]
    while needed := [each for each in own if each not in kept and _names_in(kept).intersection(_bound(each))]:
        kept = sorted([*kept, *needed], key=own.index)
    lines = [ast.unparse(each) for each in imports] + [ast.unparse(_signature(each)).lstrip() for each in kept]
    bound = {name for each in (*imports, *kept) for name in _bound(each)}
    for each in imports:
        if isinstance(each, ast.ImportFrom) and _bound(each) == ["*"]:
            source = importlib.import_module(str(each.module))
            bound.update(getattr(source, "__all__", None) or (name for name in vars(source) if name[0] != "_"))
    # What is bound comes first, so a function such as `autograd.gradcheck` hides the submodule of its name.
    lazy = {name: origin for name, origin in lazy_names(module).items() if name not in bound}
    renamed = {alias.asname for each in imports for alias in each.names}
    public = {name for name in bound if name[0] != "_" or name not in renamed} - {"*", "_lazy", "annotations"}
    return [f'"""{module.__doc__}"""', "", *map(_wrapped, lines), *_exports(lazy, public)]


def _flattened(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    for each in statements:
        if isinstance(each, ast.Try) or (isinstance(each, ast.If) and ast.unparse(each.test).endswith("TYPE_CHECKING")):
            yield from each.body
        else:
            yield each


def _names_in(statements: list[ast.stmt]) -> set[str]:
    nodes = (each for statement in statements for each in ast.walk(_signature(statement)))
    return {each.id for each in nodes if isinstance(each, ast.Name)}


def _signature(statement: ast.stmt) -> ast.stmt:
    """The statement, with the body of each function cut down to its docstring."""
    for each in ast.walk(statement):
        if isinstance(each, ast.FunctionDef):
            each.body = each.body[:1] if ast.get_docstring(each) else [ast.Expr(ast.Constant(...))]
    return statement


def _exports(lazy: dict[str, Origin], bound: Iterable[str] = ()) -> list[str]:
    """The lazy names, and the `__all__` without which a stub exports nothing that it imports."""
    imports: dict[str, list[str]] = {}
    assignments = []
    for name, (home, other) in sorted(lazy.items()):
        if home is None:
            assignments.append(f"{name}{other}")
        else:
            imports.setdefault(home, []).append(name if name == other else f"{other} as {name}")
    lines = [_wrapped(f"from {home} import {', '.join(items)}", 116) for home, items in sorted(imports.items())]
    if lines:
        # mypy checks a cycle of modules in the order of its other imports, which is then the order at run time.
        lines = [
            "",
            "import typing as _typing",
            "",
            "if _typing.TYPE_CHECKING:",
            textwrap.indent("\n".join(lines), " " * 4),
        ]
    return [*lines, *assignments, "", _wrapped(f"__all__ = {sorted({*lazy, *bound})}")]


def _wrapped(statement: str, width: int = 120) -> str:
    """An import or a list, over several lines if it is long."""
    parts = re.fullmatch(r"(from \S+ import |__all__ = )\[?(.*?)\]?", statement)
    if parts is None or len(statement) <= width:
        return statement
    opening, closing = "()" if statement.startswith("from") else "[]"
    items = textwrap.fill(parts[2].replace(" as ", "~as~"), width - 4).replace("~", " ")
    return f"{parts[1]}{opening}\n{textwrap.indent(items, ' ' * 4)}\n{closing}"


def _result_classes() -> list[str]:
    lines = ["from typing import NamedTuple", "", "from eagergrad._tensor import Tensor"]
    for name, cls in sorted(forms.result_types.items()):
        lines += ["", f"class {name}(NamedTuple):", *(f"    {field}: Tensor" for field in cls._fields)]
    return lines


def main() -> None:
    written = stubs()
    for path in set(ROOT.rglob("*.pyi")) - written.keys():
        path.unlink()
    for path, text in written.items():
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
