"""The class of `torch.__version__`."""

from __future__ import annotations

import re
from typing import Any

__all__ = ["TorchVersion"]


class TorchVersion(str):
    """A version string that compares by release number, with strings and tuples, as `torch.__version__` does."""

    __slots__ = ()

    def _order(self, other: object) -> int:
        ours, theirs = _release(self), _release(other)
        return (ours > theirs) - (ours < theirs)

    def __eq__(self, other: object) -> bool:
        return self._order(other) == 0

    def __ne__(self, other: object) -> bool:
        return self._order(other) != 0

    def __lt__(self, other: object) -> bool:
        return self._order(other) < 0

    def __le__(self, other: object) -> bool:
        return self._order(other) <= 0

    def __gt__(self, other: object) -> bool:
        return self._order(other) > 0

    def __ge__(self, other: object) -> bool:
        return self._order(other) >= 0

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # so that a pickle which records the version loads anywhere

    __hash__ = str.__hash__


def _release(version: object) -> tuple[int, ...]:
    text = ".".join(map(str, version)) if isinstance(version, tuple | list) else str(version)
    found = re.match(r"\d+(\.\d+)*", text)
    numbers = [int(part) for part in found[0].split(".")] if found else []
    return (*numbers, *(0,) * (3 - len(numbers)))
