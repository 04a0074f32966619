"""PyTorch's switches for its attention kernels, and the variants that they stand for here."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from eagergrad._autograd.variants import Preference
from eagergrad._ops.nn.attention import ATTENTION, BLOCKWISE, CUDNN

# By the names of `SDPBackend`, in the usual order of preference. The reference is "MATH".
_VARIANTS = {
    "CUDNN_ATTENTION": (CUDNN,),
    "FLASH_ATTENTION": (BLOCKWISE,),
    "EFFICIENT_ATTENTION": (BLOCKWISE,),
    "MATH": (),
}

_enabled = frozenset(_VARIANTS)
_priority = tuple(_VARIANTS)


def _choose(enabled: frozenset[str], priority: tuple[str, ...]) -> None:
    global _enabled, _priority
    _enabled, _priority = enabled, priority
    names = [name for name in priority if name in enabled]
    names = names[: names.index("MATH")] if "MATH" in names else names  # it takes every call
    variants = [variant for name in names for variant in _VARIANTS[name]]
    if enabled == {"FLASH_ATTENTION"}:  # how programs ask for a GPU's fastest kernel, and cuDNN's is of that kind
        variants.insert(0, CUDNN)
    ATTENTION.preference = Preference(tuple(dict.fromkeys(variants)), at_any_cost="MATH" not in enabled)


def is_enabled(name: str) -> bool:
    return name in _enabled


def set_enabled(name: str, enabled: bool) -> None:
    _choose(_enabled | {name} if enabled else _enabled - {name}, _priority)


@contextlib.contextmanager
def only(names: Sequence[str], in_this_order: bool = False) -> Iterator[None]:
    global _enabled, _priority
    before, known = (_enabled, _priority, ATTENTION.preference), [name for name in names if name in _VARIANTS]
    try:
        _choose(frozenset(known), tuple(dict.fromkeys((*known, *_priority))) if in_this_order else _priority)
        yield
    finally:
        _enabled, _priority, ATTENTION.preference = before
