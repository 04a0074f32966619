"""Where `import torch` gives eagergrad, `Tensor` and the classes of `nn` say that they are PyTorch's."""

from __future__ import annotations

import sys


def own_name(module: str) -> str:
    """A module's name, with `eagergrad` for `torch` if that is what it stands for."""
    if module.startswith("torch") and module[5:6] in ("", ".") and sys.modules.get("torch") is sys.modules["eagergrad"]:
        return "eagergrad" + module[5:]
    return module
