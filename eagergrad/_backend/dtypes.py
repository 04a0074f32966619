"""PyTorch's element types, and their NumPy counterparts."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np

# A dtype's category decides promotion between dimensioned tensors, 0-dim tensors and numbers.
BOOLEAN, INTEGER, FLOATING, COMPLEX = range(4)

_by_numpy: dict[np.dtype[Any], dtype] = {}


class dtype:
    """The element type of a tensor. Each exists once, so `is` compares them."""

    __module__ = "eagergrad"
    __slots__ = ("_category", "_differentiable", "_label", "_name", "_numpy", "itemsize")

    def __init__(self, name: str, label: str, category: int) -> None:
        self._name = name
        self._label = label  # how error messages and `Tensor.type()` spell it
        self._category = category
        self._differentiable = category >= FLOATING
        self._numpy: np.dtype[Any] = jnp.dtype(name)
        self.itemsize: int = self._numpy.itemsize
        _by_numpy[self._numpy] = self

    @property
    def is_floating_point(self) -> bool:
        return self._category == FLOATING

    @property
    def is_complex(self) -> bool:
        return self._category == COMPLEX

    @property
    def is_signed(self) -> bool:
        return self._numpy.kind not in "bu" and self is not float8_e8m0fnu

    def to_real(self) -> dtype:
        return {complex64: float32, complex128: float64}.get(self, self)

    def to_complex(self) -> dtype:
        if not self._differentiable or self in FLOAT8:
            raise RuntimeError(f"{self} has no complex counterpart")
        return complex128 if self in (float64, complex128) else complex64

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


bool_ = dtype("bool", "Bool", BOOLEAN)
uint8 = dtype("uint8", "Byte", INTEGER)
uint16 = dtype("uint16", "UInt16", INTEGER)
uint32 = dtype("uint32", "UInt32", INTEGER)
uint64 = dtype("uint64", "UInt64", INTEGER)
int8 = dtype("int8", "Char", INTEGER)
int16 = dtype("int16", "Short", INTEGER)
int32 = dtype("int32", "Int", INTEGER)
int64 = dtype("int64", "Long", INTEGER)
float16 = dtype("float16", "Half", FLOATING)
bfloat16 = dtype("bfloat16", "BFloat16", FLOATING)
float32 = dtype("float32", "Float", FLOATING)
float64 = dtype("float64", "Double", FLOATING)
complex64 = dtype("complex64", "ComplexFloat", COMPLEX)
complex128 = dtype("complex128", "ComplexDouble", COMPLEX)
float8_e4m3fn = dtype("float8_e4m3fn", "Float8_e4m3fn", FLOATING)
float8_e4m3fnuz = dtype("float8_e4m3fnuz", "Float8_e4m3fnuz", FLOATING)
float8_e5m2 = dtype("float8_e5m2", "Float8_e5m2", FLOATING)
float8_e5m2fnuz = dtype("float8_e5m2fnuz", "Float8_e5m2fnuz", FLOATING)
float8_e8m0fnu = dtype("float8_e8m0fnu", "Float8_e8m0fnu", FLOATING)

ALL = tuple(_by_numpy.values())
HALVES = (float16, bfloat16)
FLOAT8 = frozenset((float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e8m0fnu))
BEYOND_NUMPY = FLOAT8 | {bfloat16}  # NumPy has them only through ml_dtypes
_by_python_type = {bool: bool_, int: int64, float: float64, complex: complex128}


def from_numpy(numpy_dtype: Any) -> dtype:
    """The dtype of a NumPy or JAX array."""
    try:
        return _by_numpy[numpy_dtype]
    except KeyError:
        supported = ", ".join(each._name for each in ALL)
        raise TypeError(f"can't convert an array of type {numpy_dtype}. The supported types are: {supported}") from None


def checked(value: object) -> dtype:
    """The dtype that a user's `dtype=` argument names."""
    if isinstance(value, dtype):
        return value
    if isinstance(value, type) and value in _by_python_type:
        return _by_python_type[value]
    raise TypeError(f"argument 'dtype' must be torch.dtype, not {type(value).__name__}")


class finfo:
    """The limits of a floating-point dtype."""

    def __init__(self, type: dtype | None = None) -> None:
        from eagergrad._backend import settings  # settings needs this module first

        element = settings.get_default_dtype() if type is None else checked(type)
        if not element._differentiable:
            raise TypeError("torch.finfo() requires a floating point input type. Use torch.iinfo to handle integers")
        limits = jnp.finfo(element._numpy)
        self.dtype = element.to_real()._name
        self.bits = limits.bits
        self.eps, self.min, self.max = float(limits.eps), float(limits.min), float(limits.max)
        self.tiny = self.smallest_normal = float(limits.tiny)
        self.resolution = 1.0 if element in FLOAT8 else 10.0**-limits.precision

    def __repr__(self) -> str:
        names = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")
        return f"finfo({', '.join(f'{name}={getattr(self, name):g}' for name in names)}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: dtype) -> None:
        element = checked(type)
        if element._category != INTEGER:
            raise TypeError("torch.iinfo() requires an integer input type. Use torch.finfo to handle floats")
        limits = np.iinfo(element._numpy)
        self.dtype, self.bits, self.min, self.max = element._name, limits.bits, int(limits.min), int(limits.max)

    def __repr__(self) -> str:
        return f"iinfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype})"
