"""Warnings that PyTorch gives only once in a process."""

import warnings

__all__ = ["is_warn_always_enabled", "set_warn_always"]

_always = False
_given: set[str] = set()


def warn_once(message: str, stacklevel: int = 1) -> None:
    """`stacklevel` counts as it does for `warnings.warn`."""
    if _always or message not in _given:
        _given.add(message)
        warnings.warn(message, stacklevel=stacklevel + 1)


def set_warn_always(b: bool, /) -> None:
    """Repeat the warnings that are otherwise given only once."""
    global _always
    if not isinstance(b, bool):
        raise RuntimeError(f"set_warn_always expects a bool, but got {type(b).__name__}")
    _always = b


def is_warn_always_enabled() -> bool:
    """What `set_warn_always` last set."""
    return _always
