"""The module in which PyTorch defines groups and collectives, where libraries also look for them."""

from eagergrad import _lazy, distributed

_NAMES = [name for name in vars(distributed) if not name.startswith("_")]
__getattr__ = _lazy.attribute_loader(
    __name__, {**dict.fromkeys(_NAMES, "eagergrad.distributed"), "_get_default_group": "eagergrad.distributed._world"}
)
