"""Print the public names as they are at run time. It needs its own process: a module keeps each name that it loads."""

import ast
import importlib
import inspect
import json
from pathlib import Path

import eagergrad
from eagergrad import _stubs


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


def stale_stubs():
    written, wanted = {path: path.read_text() for path in _stubs.ROOT.rglob("*.pyi")}, _stubs.stubs()
    return sorted(str(path) for path in written | wanted if written.get(path) != wanted.get(path))


def names_only_in_stubs():
    for path in _stubs.ROOT.rglob("*.pyi"):
        parts = path.relative_to(_stubs.ROOT.parent).with_suffix("").parts
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        statements = ast.parse(path.read_text()).body
        classes = [each.name for each in statements if isinstance(each, ast.ClassDef)]
        declared = classes if module is eagergrad.return_types else ast.literal_eval(statements[-1].value)
        yield from (f"{module.__name__}.{name}" for name in declared if not hasattr(module, name))


if __name__ == "__main__":
    survey = {
        "modules": [module.__name__ for module in _stubs.public_modules()],
        "names": list(public_names()),
        "stale stubs": stale_stubs(),
        "only in stubs": list(names_only_in_stubs()),
    }
    print(json.dumps(survey))
