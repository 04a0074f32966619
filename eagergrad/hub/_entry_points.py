"""The functions that a folder offers in its `hubconf.py`."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from eagergrad.hub._downloads import get_dir


def load(
    repo_or_dir: str | os.PathLike[str],
    model: str,
    *args: Any,
    source: str = "github",
    trust_repo: bool | str | None = "check",
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **kwargs: Any,
) -> Any:
    """Call the entry point `model` of a folder (`source="local"`), or of a repository "owner/name[:ref]" in the cache.

    No code is downloaded, so there is nothing for `trust_repo` and `skip_validation` to guard.
    """
    if source.lower() not in ("github", "local"):
        raise ValueError(f'Unknown source: "{source}". Allowed values: "github" | "local".')
    is_local = source.lower() == "local"
    folder = os.fspath(repo_or_dir) if is_local else _cached(os.fspath(repo_or_dir), force_reload, verbose)
    with _hubconf(folder) as module:
        return _entry_point(module, model)(*args, **kwargs)


def entry_points(
    github: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: bool | str | None = "check",
    verbose: bool = True,
) -> list[str]:
    """The names of a cached repository's entry points."""
    with _hubconf(_cached(github, force_reload, verbose)) as module:
        return [name for name in dir(module) if not name.startswith("_") and callable(getattr(module, name))]


def help(
    github: str,
    model: str,
    force_reload: bool = False,
    skip_validation: bool = False,
    trust_repo: bool | str | None = "check",
) -> str | None:
    """The docstring of an entry point of a cached repository."""
    with _hubconf(_cached(github, force_reload, verbose=True)) as module:
        return _entry_point(module, model).__doc__


def _cached(repository: str, force_reload: bool, verbose: bool) -> str:
    name, _, ref = repository.partition(":")
    if name.count("/") != 1:
        raise ValueError(
            f'Expected a repository as "owner/name[:ref]", but got "{repository}". Is source="local" meant?'
        )
    refs = [ref] if ref else ["main", "master"]
    for folder in (os.path.join(get_dir(), f"{name}_{each}".replace("/", "_")) for each in refs):
        if os.path.isdir(folder) and not force_reload:
            if verbose:
                print(f"Using cache found in {folder}", file=sys.stderr)
            return folder
    raise NotImplementedError(
        f'eagergrad lacks downloads of code from GitHub. Clone {name}, and pass its folder with source="local".'
    )


@contextlib.contextmanager
def _hubconf(folder: str) -> Iterator[ModuleType]:
    """The folder's own modules can be imported until the block ends."""
    spec: Any = importlib.util.spec_from_file_location("hubconf", os.path.join(folder, "hubconf.py"))
    module = importlib.util.module_from_spec(spec)
    sys.path.insert(0, folder)
    try:
        spec.loader.exec_module(module)
        yield module
    finally:
        sys.path.remove(folder)


def _entry_point(module: ModuleType, name: str) -> Callable[..., Any]:
    if not isinstance(name, str):
        raise ValueError("Invalid input: model should be a string of function name")
    missing = [each for each in getattr(module, "dependencies", None) or () if importlib.util.find_spec(each) is None]
    if missing:
        raise RuntimeError(f"Missing dependencies: {', '.join(missing)}")
    if not callable(getattr(module, name, None)):
        raise RuntimeError(f"Cannot find callable {name} in hubconf")
    return getattr(module, name)
