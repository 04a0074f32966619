"""Redirects `import torch` in a Python process that a redirected program has started.

The program puts this folder on PYTHONPATH, so Python runs this file as it starts. That may be any Python, for any
purpose: the file keeps to old syntax, and loads eagergrad only if the process goes on to ask for PyTorch.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False  # importing `typing` would slow the start of every process
if TYPE_CHECKING:
    from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(_FOLDER)))


class _FirstRequest:
    """A finder and loader that waits for the first sign of PyTorch, and then gives way to `install`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "torch":
            loader: Any = self
            return importlib.machinery.ModuleSpec(name, loader, is_package=True)
        if name == "safetensors":  # which is adapted as it loads
            self._install()
            return importlib.util.find_spec(name)
        return None

    def find_distributions(self, context: Any = None) -> Any:
        if getattr(context, "name", None) != "torch":
            return ()
        self._install()
        return importlib.import_module("importlib.metadata").distributions(name="torch")

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        del sys.modules["torch"]  # the importer hands out what `install` puts in its place
        self._install()

    def _install(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
        if "torch" not in sys.modules:
            if importlib.util.find_spec("eagergrad") is None:  # the program found it by its own `sys.path`
                sys.path.append(_PACKAGE_ROOT)
            importlib.import_module("eagergrad").install()


def _is_redirected() -> bool:
    """The variable has the program's environment. Another environment is redirected only if it has eagergrad."""
    origin = os.environ.get("EAGERGRAD_REDIRECT", "0")
    return origin not in ("", "0") and (origin == sys.prefix or importlib.util.find_spec("eagergrad") is not None)


def _run_the_hidden_sitecustomize() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _FOLDER]
    spec: Any = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if __name__ == "sitecustomize":
    if _is_redirected():
        sys.meta_path.insert(0, _FirstRequest())
    _run_the_hidden_sitecustomize()
