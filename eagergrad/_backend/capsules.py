"""The header of a DLPack capsule. Only NumPy handles versioned capsules, and it needs bfloat16 relabelled."""

from __future__ import annotations

import ctypes
from typing import Any

CPU = 1
# Codes for kinds of element.
UNSIGNED, BFLOAT = 1, 4

_PLAIN, _VERSIONED = b"dltensor", b"dltensor_versioned"
_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Header(ctypes.Structure):
    """The start of a `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("kind", ctypes.c_uint8),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("header", Header),
    )


def is_versioned(capsule: Any) -> bool:
    return _name(capsule) == _VERSIONED


def header(capsule: Any) -> Header:
    """The capsule's own memory, which is valid only while it lives and has not been consumed."""
    name = _name(capsule)
    if name == _PLAIN:
        return Header.from_address(_address(capsule, name))
    if name != _VERSIONED:
        raise RuntimeError("from_dlpack received an invalid capsule. A DLPack capsule can be consumed only once.")
    managed = _Versioned.from_address(_address(capsule, name))
    if managed.major != 1:
        raise BufferError(f"The capsule has DLPack version {managed.major}.{managed.minor}, and only 1.x is known")
    return managed.header
