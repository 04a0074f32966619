"""The process-wide settings that only the command line may make."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import jax

import eagergrad
from eagergrad._cli import kernel_cache, late_accelerators
from eagergrad._redirect import redirect_torch


def install(*, strict: bool = False) -> None:
    """Do for this process what `eagergrad run` does for a program: from now on, `import torch` gives eagergrad.

    Call it before anything imports `torch`, as in the first cell of a notebook. It cannot be undone. It also redirects
    the Python processes that this one starts, and has JAX keep compiled kernels on disk.

    Args:
        strict: keep strict mode on. Otherwise it is off, as in PyTorch, unless `EAGERGRAD_STRICT` is set.

    Example:
        >>> import eagergrad
        >>> eagergrad.install()
        >>> import torch
        >>> torch.Tensor is eagergrad.Tensor
        True
    """
    stand_in_for_pytorch(strict)
    _redirect_child_processes()
    keep_kernels()


def stand_in_for_pytorch(strict: bool) -> None:
    """Redirect `import torch`, and be as lenient as PyTorch unless the user asks otherwise."""
    redirect_torch()
    # JAX would reserve most of a GPU at its first use, where PyTorch takes memory as it needs it.
    if not os.environ.keys() & {"XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_CLIENT_MEM_FRACTION"}:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    late_accelerators.enable()
    if strict or "EAGERGRAD_STRICT" not in os.environ:
        eagergrad.set_strict(strict)


def _redirect_child_processes() -> None:
    startup = str(Path(__file__).resolve().with_name("startup"))
    others = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder not in ("", startup)]
    os.environ["PYTHONPATH"] = os.pathsep.join([startup, *others])
    os.environ["EAGERGRAD_STRICT"] = str(int(eagergrad.is_strict()))
    if os.environ.get("EAGERGRAD_REDIRECT") != "0":
        os.environ["EAGERGRAD_REDIRECT"] = sys.prefix


def cache_folder() -> Path:
    if os.path.isabs(configured := os.environ.get("XDG_CACHE_HOME", "")):
        root = Path(configured)
    elif sys.platform == "win32":
        root = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    else:
        root = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return root / "eagergrad" / "kernels"


def _bound(folder: Path) -> None:
    limit = jax.config.values["jax_compilation_cache_max_size"]  # -1 for none
    if limit != -1 or "JAX_COMPILATION_CACHE_MAX_SIZE" not in os.environ:
        # JAX's own eviction fails in a folder that has entries from runs without it.
        jax.config.update("jax_compilation_cache_max_size", -1)
        kernel_cache.keep_within(folder, kernel_cache.MOST_BYTES if limit == -1 else limit)


def keep_kernels() -> None:
    """Have JAX keep compiled kernels between runs. Each of JAX's own variables that the user has set wins."""
    if not jax.config.values["jax_enable_compilation_cache"]:
        return
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ and jax.config.values["jax_compilation_cache_dir"] is None:
        try:
            folder = cache_folder()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private, since its files are run as code
        except (OSError, RuntimeError):  # no home, or a read-only one: kernels are then compiled in every run
            return
        if not os.access(folder, os.W_OK):
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        _bound(folder)
    if chosen := jax.config.values["jax_compilation_cache_dir"]:
        kernel_cache.drop_broken(Path(chosen))
    # By default JAX keeps only what took a second to compile, and no single kernel does.
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
