"""What a kernel's source receives in place of a tracer, when it runs on NumPy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._runtime import policy
from eagergrad._runtime.interpreter import meter, shapes
from eagergrad._runtime.interpreter.elementwise import Array, convert_element_type
from eagergrad._runtime.interpreter.meter import Unsupported

_NUMBERS = (bool, int, float, complex)


class HostArray:
    """A NumPy array that promotes as a JAX array does. Like a tracer, it gives Python no values to branch on.

    `functions` adds the operators and the methods that stand for a `jnp` function.
    """

    __slots__ = ("dtype", "shape", "values", "weak_type")
    __array_ufunc__ = None  # NumPy's operators defer to ours

    def __init__(self, values: Array, weak_type: bool = False) -> None:
        self.values, self.weak_type = values, weak_type
        self.shape, self.dtype = values.shape, values.dtype

    @property
    def ndim(self) -> int:
        return self.values.ndim

    @property
    def size(self) -> int:
        return self.values.size

    @property
    def at(self) -> _Places:
        return _Places(self)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[HostArray]:
        return map(self.viewing, self.values)

    def __bool__(self) -> bool:
        raise Unsupported("a branch on a value")

    def __getitem__(self, key: Any) -> HostArray:
        """An index out of range raises here, which leaves it to JAX's rules on the traced route."""
        key, is_advanced = _numpy_key(key)
        return computed(self.values[key], self.weak_type) if is_advanced else self.viewing(self.values[key])

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def viewing(self, values: Array) -> HostArray:
        """Other elements of this one's type, which cost nothing to find."""
        meter.running.steps += 1
        return HostArray(values, self.weak_type)


def computed(values: Array, weak_type: bool = False) -> HostArray:
    meter.running.count(values.size)
    return HostArray(values, weak_type)


def host(value: Any) -> HostArray:
    """Whatever JAX would take as an array."""
    kind = type(value)
    if kind is HostArray:
        return value
    if kind in _NUMBERS:
        return HostArray(np.asarray(value, kind), kind is not bool)
    if isinstance(value, np.ndarray | np.generic):
        return HostArray(value)
    raise Unsupported(f"an operand of type {kind.__name__}")


def _numpy_key(key: Any) -> tuple[tuple[Any, ...], bool]:
    """The key for NumPy, and whether it holds an array."""
    items, is_advanced = [], False
    for item in key if type(key) is tuple else (key,):
        if type(item) is HostArray or isinstance(item, np.ndarray):
            item, is_advanced = host(item).values, True
            if item.dtype.kind not in "iu":
                raise Unsupported("a mask as an index")
        elif isinstance(item, list | bool):
            raise Unsupported("a list or a boolean as an index")
        items.append(item)
    return tuple(items), is_advanced


def _with_spare_slots(x: Array, key: tuple[Any, ...], spare: Any) -> Array:
    """`x[key]`, where an array's index that is out of range finds `spare`."""
    items, axis = list(key), 0
    for number, item in enumerate(key):
        if isinstance(item, np.ndarray | np.generic) and ((item >= x.shape[axis]) | (item < -x.shape[axis])).any():
            size = x.shape[axis]
            items[number] = np.where((item >= size) | (item < -size), size, np.mod(item, max(size, 1)))
            x = shapes.pad(x, spare, padding_config=[(0, dim == axis, 0) for dim in range(x.ndim)])
        axis += x.ndim - sum(each is not None for each in key) + 1 if item is Ellipsis else item is not None
    return x[tuple(items)]


def _update(combine: np.ufunc | None) -> Callable[..., HostArray]:
    def update(self: _Places, values: Any, mode: str | None = None, **hints: Any) -> HostArray:
        x = self._array
        key, is_advanced = _numpy_key(self._key)
        if combine is not None and x.dtype.kind == "b":
            raise Unsupported("arithmetic on booleans")
        updates = convert_element_type(host(values).values, new_dtype=x.dtype)
        meter.running.count(x.size)
        if is_advanced:
            every = np.arange(x.size).reshape(x.shape)
            positions = _with_spare_slots(every, key, -1) if mode == "drop" else every[key]
            updates = np.broadcast_to(updates, positions.shape)
            if mode == "drop":
                positions, updates = positions[positions >= 0], updates[positions >= 0]
            meter.running.elements += positions.size * policy.SLOW_PRIMITIVES["scatter-add"]
            result = shapes.scatter_flat(x.values, positions, updates, combine)
        else:
            result = np.array(x.values)
            result[key] = updates if combine is None else combine(result[key], updates)
        return HostArray(result, x.weak_type)

    return update


class _Places:
    """`x.at[key]`. An index out of range raises, unless the mode is to drop it or to fill in a value."""

    def __init__(self, array: HostArray) -> None:
        self._array = array

    def __getitem__(self, key: Any) -> _Places:
        self._key = key
        return self

    def get(self, mode: str | None = None, fill_value: Any = None, **hints: Any) -> HostArray:
        if mode == "fill" and fill_value is not None:
            return computed(_with_spare_slots(self._array.values, _numpy_key(self._key)[0], fill_value))
        return self._array[self._key]

    set, add, multiply = _update(None), _update(np.add), _update(np.multiply)
    max, min = _update(np.maximum), _update(np.minimum)
