"""`python on_pytorch.py SCRIPT [ARGS]` runs a script on PyTorch, even if torchvision's extension cannot load.

The extension in PyPI's torchvision needs a CUDA build of PyTorch. Without it, torchvision fails as it describes
operators that nothing has defined, so those descriptions are skipped.
"""

import contextlib
import os
import runpy
import sys

import torch

register_fake = torch.library.register_fake


def register_fake_if_defined(op, *args, **kwargs):
    def register(function):
        with contextlib.suppress(RuntimeError):
            register_fake(op, function, **kwargs)
        return function

    is_torchvisions = isinstance(op, str) and op.startswith("torchvision::") and not args
    return register if is_torchvisions else register_fake(op, *args, **kwargs)


torch.library.register_fake = register_fake_if_defined
del sys.argv[0]
sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
