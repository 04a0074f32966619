"""Batches and exceptions, in the form in which they pass between processes."""

from __future__ import annotations

import contextlib
import importlib
import io
import pickle
import traceback
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from eagergrad import Tensor
from eagergrad._backend import devices
from eagergrad._core import host

# A pickle, followed by the memory of its large arrays, which so is copied neither into the pickle nor out of it.
Message = list[Any]

_LEAST_SEPARATE_BYTES = 2**16  # a smaller array is cheaper to copy than to send with a system call of its own


def encode(value: Any) -> Message:
    stream, arrays = io.BytesIO(), []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        memory = buffer.raw()
        if memory.nbytes < _LEAST_SEPARATE_BYTES:
            return True
        arrays.append(memory)
        return False

    _Pickler(stream, protocol=5, buffer_callback=stays_inside).dump(value)
    return [stream.getvalue(), *arrays]


def decode(message: Message) -> Any:
    return pickle.loads(message[0], buffers=message[1:])


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return NotImplemented
        if value.requires_grad and not value.is_leaf:
            raise RuntimeError(
                "A non-leaf tensor which requires_grad cannot leave a DataLoader worker, since autograd does not "
                "cross processes. Call detach() on it, or use num_workers=0."
            )
        is_bare = type(value) is Tensor and not (value.requires_grad or value.is_sparse or vars(value))
        if is_bare and value.is_cpu and value.is_contiguous():
            return _tensor_of, (host.download(value),)
        return NotImplemented


def _tensor_of(array: np.ndarray[Any, Any]) -> Tensor:
    return host.upload(array, devices.CPU)


class _Verbatim(str):
    """KeyError shows the `repr` of its message, which would put a traceback on one line."""

    def __repr__(self) -> str:
        return str(self)


class Failure(NamedTuple):
    """A worker's exception. Its class goes by name, since a local class cannot be pickled."""

    class_names: list[tuple[str, str]]  # of the class and its bases, nearest first
    class_id: int  # tells classes of one name apart, since a fork keeps addresses
    text: str

    @classmethod
    def of(cls, error: Exception, worker_id: int) -> Failure:
        heading = f"Caught {type(error).__name__} in DataLoader worker process {worker_id}."
        text = f"{heading}\nOriginal {''.join(traceback.format_exception(error))}"
        return cls([_name_of(each) for each in type(error).__mro__], id(type(error)), text)

    def exception(self) -> Exception:
        with contextlib.suppress(ImportError):  # perhaps only the worker has imported it
            importlib.import_module(self.class_names[0][0])
        classes = sorted(_family(Exception), key=lambda each: id(each) == self.class_id)
        known = {_name_of(each): each for each in classes}
        error_class = next(known[name] for name in self.class_names if name in known)
        with contextlib.suppress(Exception):  # its constructor wants more than a message
            return error_class(_Verbatim(self.text) if issubclass(error_class, KeyError) else self.text)
        return RuntimeError(self.text)


def _name_of(cls: type) -> tuple[str, str]:
    # A spawned process imports the main script under another name.
    return "__main__" if cls.__module__ == "__mp_main__" else cls.__module__, cls.__qualname__


def _family(cls: type[Exception]) -> Iterator[type[Exception]]:
    yield cls
    for subclass in cls.__subclasses__():
        yield from _family(subclass)
