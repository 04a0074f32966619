"""The process-wide settings that only the command line may make."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import jax

import eagergrad
from eagergrad._redirect import redirect_torch


def stand_in_for_pytorch(strict: bool) -> None:
    """Redirect `import torch`, and be as lenient as PyTorch unless the user asks otherwise."""
    redirect_torch()
    if strict or "EAGERGRAD_STRICT" not in os.environ:
        eagergrad.set_strict(strict)


def cache_folder() -> Path:
    if os.path.isabs(configured := os.environ.get("XDG_CACHE_HOME", "")):
        root = Path(configured)
    elif sys.platform == "win32":
        root = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    else:
        root = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    return root / "eagergrad" / "kernels"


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
    # By default JAX keeps only what took a second to compile, and no single kernel does.
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
