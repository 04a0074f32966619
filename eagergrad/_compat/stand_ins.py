"""Objects that can be imported, compared, subclassed and named in annotations, and that raise at any other use."""

from __future__ import annotations

import types
from typing import Any, NoReturn

from eagergrad._compat import lacks


def _refuse_call(name: str) -> NoReturn:
    raise lacks.note(NotImplementedError(f"eagergrad lacks {name}"), name)


def _refuse_attribute(name: str, attribute: str) -> NoReturn:
    error = AttributeError(f"eagergrad lacks {name}, and so its '{attribute}'")
    raise error if attribute.startswith("__") else lacks.note_unless_probed(error, name)


class _LackingClass(type):
    """No instance of such a class or of its subclasses exists, so `isinstance` truly says no."""

    _lacking: str

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse_call(cls._lacking)

    def __getattr__(cls, attribute: str) -> NoReturn:
        _refuse_attribute(cls._lacking, attribute)


class _LackingValue:
    """A function, or a constant such as a dtype. It equals only itself, so no tensor is found to have it."""

    def __init__(self, module: str, name: str, full_name: str) -> None:
        self.__module__, self.__name__, self.__qualname__, self._lacking = module, name, name, full_name

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse_call(self._lacking)

    def __getattr__(self, attribute: str) -> NoReturn:
        _refuse_attribute(self._lacking, attribute)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return self._lacking


def make(module: str, name: str) -> Any:
    full_name = lacks.as_in_pytorch(f"{module}.{name}")
    members = {"__module__": module, "__doc__": f"eagergrad lacks {full_name}. Using this raises."}
    if name.lstrip("_")[0].isupper() and not name.isupper():
        members_of_class = {**members, "_lacking": full_name, "__class_getitem__": classmethod(types.GenericAlias)}
        return _LackingClass(name, (), members_of_class)
    # An op that is given one as an argument names its type in the error.
    return type(f"{full_name}, which eagergrad lacks", (_LackingValue,), members)(module, name, full_name)
