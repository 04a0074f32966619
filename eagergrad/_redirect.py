"""Make one package answer to the name of another, with the very same module objects."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import importlib.metadata
import importlib.util
import os
import pathlib
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import eagergrad
from eagergrad._compat import lacks
from eagergrad.torch_version import TorchVersion

TORCH_RELEASE = "2.13.0"


class Alias(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Finds `alias.x.y` wherever `target.x.y` is."""

    def __init__(self, alias: str, target: str) -> None:
        self.alias, self.target = alias, target

    def install(self) -> None:
        sys.meta_path.insert(0, self)
        self._adopt(self.alias)

    def _adopt(self, name: str) -> None:
        real = self._real_name(name)
        sys.modules[name] = importlib.import_module(real)
        # Importing one of these later would bind it on its package, over a function of the same name.
        for loaded, module in list(sys.modules.items()):
            if loaded.startswith(f"{real}.") and "._" not in loaded.removeprefix(real):
                sys.modules.setdefault(name + loaded.removeprefix(real), module)

    def _real_name(self, name: str) -> str:
        return self.target + name.removeprefix(self.alias)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name.partition(".")[0] != self.alias:
            return None
        real = importlib.util.find_spec(self._real_name(name))
        if real is not None:
            spec = importlib.machinery.ModuleSpec(name, self, origin=real.origin)
            spec.submodule_search_locations = real.submodule_search_locations
            return spec
        if _is_probe():
            return None
        raise lacks.note(ModuleNotFoundError(f"No module named '{name}': {self.target} lacks it", name=name), name)

    def exec_module(self, module: ModuleType) -> None:
        # The importer hands out whatever it then finds in sys.modules, and leaves that module's attributes alone.
        self._adopt(module.__name__)


def _is_probe() -> bool:
    """Whether the question came from `importlib.util.find_spec`, whose callers expect None and not an error."""
    asker = sys._getframe(2).f_back
    return asker is not None and asker.f_code is importlib.util.find_spec.__code__


class _TorchDistribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        metadata = f"Metadata-Version: 2.1\nName: torch\nVersion: {eagergrad.__version__}\n"
        return metadata if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Any:
        return pathlib.Path(eagergrad.__file__).parent.parent / path


class _TorchAlias(Alias):
    def find_distributions(self, context: Any = None) -> Iterator[importlib.metadata.Distribution]:
        """Libraries ask `importlib.metadata.version("torch")` before they import it."""
        if getattr(context, "name", None) == "torch":
            yield _TorchDistribution()


class _PackageName(str):
    """Equal to both of the package's names. Users read it to see what they run on, and pyro insists on "torch"."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and str(other) in ("eagergrad", "torch")

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[Any, ...]:
        return str, ("eagergrad",)

    __hash__ = str.__hash__


def _adapt_safetensors(module: ModuleType) -> None:
    """That package reaches into PyTorch's memory, so its modules are given other functions."""
    importlib.import_module("eagergrad.serialization._safetensors").adapt(module)


def _rename_classes(nn: ModuleType) -> None:
    """Libraries save a layer as the name of its class, and when they load it they trust only `torch.`."""
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{nn.__name__}.") and "._" not in name:
            alias = lacks.as_in_pytorch(name)
            sys.modules.setdefault(alias, module)  # `inspect` and `typing` look there
            for value in vars(module).values():
                if isinstance(value, type) and value.__module__ == name:
                    value.__module__ = alias


_ADAPTERS: dict[str, Callable[[ModuleType], None]] = {
    "eagergrad.nn": _rename_classes,
    "safetensors": _adapt_safetensors,
    "safetensors.torch": _adapt_safetensors,
}


class _AdaptingFinder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in _ADAPTERS else None
        if spec is not None and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _AdaptingLoader(name, spec.origin)
        return spec


class _AdaptingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _ADAPTERS[self.name](module)


def redirect_torch() -> None:
    """From now on, `import torch` gives eagergrad in this process. It cannot be undone."""
    present = sys.modules.get("torch")
    if present is eagergrad:
        return
    if present is not None:
        raise RuntimeError("PyTorch is already imported in this process, so `import torch` cannot be redirected")
    eagergrad.__version__ = TorchVersion(f"{TORCH_RELEASE}+eagergrad.{eagergrad.__version__}")
    _TorchAlias("torch", "eagergrad").install()
    eagergrad.__name__ = _PackageName("eagergrad")
    eagergrad.Tensor.__module__ = "torch"  # libraries look for it in `str(type(x))`
    sys.meta_path.insert(0, _AdaptingFinder())
    for name, adapt in _ADAPTERS.items():
        if name in sys.modules:
            adapt(sys.modules[name])
