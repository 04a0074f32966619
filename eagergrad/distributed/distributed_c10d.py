"""The module in which PyTorch defines groups and collectives, where libraries also look for them."""

from eagergrad import _lazy, distributed

_NAMES = [name for name in vars(distributed) if not name.startswith("_")]
_lazy.attach(
    globals(), {**dict.fromkeys(_NAMES, "eagergrad.distributed"), "_get_default_group": "eagergrad.distributed._world"}
)
