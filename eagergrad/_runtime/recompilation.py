"""Notice a line of the user's code whose shapes keep forcing compilations."""

from __future__ import annotations

import collections
import sys
import warnings
from collections.abc import Hashable

from eagergrad._backend.callers import caller_level

# One line can meet dozens of shapes by right: `Sequential` calls every layer of a model from the same place.
_MOST_SHAPES = 40
_MOST_SITES = 4096

_shapes: dict[Hashable, set[int]] = collections.defaultdict(set)
_has_warned = False


def note(op: str, shapes: Hashable) -> None:
    """Call when a kernel is about to be compiled for these shapes."""
    global _has_warned
    if _has_warned:
        return
    if len(_shapes) >= _MOST_SITES:
        _shapes.clear()
    level = caller_level()
    frame = sys._getframe(level - 1)
    file, line = frame.f_code.co_filename, frame.f_lineno
    seen = _shapes[op, file, line]
    seen.add(hash(shapes))
    if len(seen) >= _MOST_SHAPES:
        _has_warned = True
        _shapes.clear()
        warnings.warn(
            f"'{op}' at {file}:{line} has been compiled for {_MOST_SHAPES} different shapes, and every new shape "
            "costs another compilation. Pad or bucket the sizes that vary. This warning appears only once.",
            stacklevel=level,
        )
