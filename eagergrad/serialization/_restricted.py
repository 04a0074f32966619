"""The unpickler of `weights_only=True`, and the list of what users allow it to build."""

from __future__ import annotations

import codecs
import contextlib
import copy
import pickle
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

import eagergrad
from eagergrad import Tensor
from eagergrad.nn.parameter import Parameter
from eagergrad.serialization import _names, _rebuilding
from eagergrad.serialization._rebuilding import require
from eagergrad.serialization._unpickling import AdaptingUnpickler

_allowed_by_user: list[Any] = []

_PLAIN = {
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": Counter,
    "_codecs.encode": codecs.encode,
    **{f"builtins.{cls.__name__}": cls for cls in (set, complex, bytes, bytearray)},
}
# The arguments that pickle itself gives each constructor. Others, as in `bytearray(10**12)`, are refused.
_SIGNATURES: dict[Any, list[tuple[type, ...]]] = {
    OrderedDict: [(), (list,)],
    Counter: [(dict,)],
    codecs.encode: [(str, str)],
    set: [(list,)],
    complex: [(float, float)],
    bytes: [()],
    bytearray: [(), (bytes,)],
    eagergrad.Size: [(tuple,)],
    eagergrad.device: [(str,), (str, int)],
    Parameter: [(Tensor,), (Tensor, bool)],  # as pickled before PyTorch 1.0
}
_DEEPEST_TUPLE = 1000  # more than pickle can write under Python's default recursion limit
_PYTHON_2_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg"}


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` call these classes and functions. An `(object, "module.name")` pair gives the name in the file."""
    added = list(safe_globals)
    for entry in added:
        _named(entry)
    _allowed_by_user.extend(added)


def get_safe_globals() -> list[Any]:
    """What `add_safe_globals` and `safe_globals` have allowed."""
    return [each for position, each in enumerate(_allowed_by_user) if each not in _allowed_by_user[:position]]


def clear_safe_globals() -> None:
    """Forget what `add_safe_globals` has allowed."""
    _allowed_by_user.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """`add_safe_globals`, until the block ends."""
    added = list(safe_globals)
    add_safe_globals(added)
    try:
        yield
    finally:
        for entry in added:
            with contextlib.suppress(ValueError):
                _allowed_by_user.remove(entry)


def _named(entry: Any) -> tuple[str, Any]:
    if isinstance(entry, tuple):
        if len(entry) != 2 or not isinstance(entry[1], str):
            raise TypeError("A safe global must be a class, a function, or a pair of one and its full name")
        return entry[1], entry[0]
    if not hasattr(entry, "__qualname__"):
        raise TypeError(f"A safe global must be a class or a function, but got a {type(entry).__name__}")
    return ".".join(_names.pytorch_name(entry) or (entry.__module__, entry.__qualname__)), entry


def full_name(module: str, name: str) -> str:
    return f"{_PYTHON_2_MODULES.get(module, module)}.{name}"


def allowed_globals() -> dict[str, Any]:
    by_user = dict(map(_named, _allowed_by_user))
    former = {_names.former_name(name): obj for name, obj in by_user.items()}
    return former | by_user | _PLAIN | _rebuilding.GLOBALS


def _refusal(reason: str, remedy: str = "") -> pickle.UnpicklingError:
    return pickle.UnpicklingError(
        f"Weights only load failed. {reason}. If you trust the file, {remedy}"
        "load it with weights_only=False, which can run any code that the file names."
    )


class RestrictedUnpickler(AdaptingUnpickler):
    """Python's unpickler, with a check before every instruction that calls or changes an object.

    The one in C has no such hooks, and allocates whatever a length or a memo index asks for.
    """

    metastack: list[list[Any]]
    read: Callable[[int], bytes]

    def __init__(self, file: Any, **options: Any) -> None:
        super().__init__(file, **options)
        self._globals = allowed_globals()
        self._tuples: dict[int, tuple[int, Any]] = {}  # by id: the depth, and the tuple, to keep the id its own
        self._trusted = [obj for _, obj in map(_named, _allowed_by_user)]

    def find_class(self, module: str, name: str) -> Any:
        path = full_name(module, name)
        if path not in self._globals:
            raise _refusal(
                f"Unsupported global: GLOBAL {path} was not an allowed global by default",
                f"allow it with torch.serialization.add_safe_globals([{name}]) or `safe_globals`, or ",
            )
        return self._globals[path]

    def _trusts(self, obj: Any) -> bool:
        return any(obj is each for each in self._trusted)

    def _check_call(self) -> None:
        function, arguments = self.stack[-2:]
        require(type(arguments) is tuple, "a call's arguments are not a tuple")
        if self._trusts(function) or any(function is each for each in _rebuilding.FUNCTIONS.values()):
            return
        signatures = next((each for known, each in _SIGNATURES.items() if known is function), [])
        if tuple(map(type, arguments)) not in signatures or (function is codecs.encode and arguments[1] != "latin1"):
            raise _refusal(f"The file calls {getattr(function, '__name__', 'an object')} in a way that is not allowed")
        # A tensor among the pairs could be a huge expansion of one stored element.
        if function is OrderedDict and arguments:
            require(all(type(pair) in (list, tuple) for pair in arguments[0]), "a dict's items are malformed")

    def _check_new(self, cls: Any) -> None:
        if not self._trusts(cls):
            raise _refusal(f"The file makes an instance of {getattr(cls, '__name__', 'an object')}")

    def _check_change(self, target: Any, *plain: type) -> None:
        if type(target) not in plain and not self._trusts(type(target)):
            raise _refusal(f"The file changes a {type(target).__name__}, which is not an allowed class")

    def _check_build(self) -> None:
        target, state = self.stack[-2:]
        if type(target) is Parameter and type(state) is tuple and len(state) in (3, 5):
            return  # the flags of a Variable; any other such tuple is an error of pickle's own
        self._check_change(target, OrderedDict)
        if type(target) is OrderedDict:
            is_harmless = type(state) is dict and not any(hasattr(OrderedDict, key) for key in state)
            require(is_harmless, "a dict's attributes are malformed")

    def _note_tuple(self) -> None:
        """Python hashes a tuple recursively with no limit, so a deep one as a key would crash the process."""
        made = self.stack[-1]
        depth = 1 + max((self._tuples.get(id(each), (1,))[0] for each in made if isinstance(each, tuple)), default=0)
        if depth > _DEEPEST_TUPLE:
            raise _refusal(f"The file's tuples are nested too deeply: the limit is {_DEEPEST_TUPLE} levels")
        if depth > 1:
            self._tuples[id(made)] = depth, made

    def _refuse_instruction(self) -> None:
        raise _refusal("The file uses a pickle instruction that checkpoints do not need")

    def _load_bytearray(self) -> None:
        size = int.from_bytes(self.read(8), "little")
        self.stack.append(bytearray(self.read(size)))  # as long as the data, not as the size claims

    dispatch: ClassVar[dict[int, Any]] = copy.copy(AdaptingUnpickler.dispatch)


def _guard(check: Callable[[RestrictedUnpickler], None], *opcodes: bytes, afterwards: bool = False) -> None:
    def guarded(run: Any) -> Any:
        def instruction(unpickler: RestrictedUnpickler) -> None:
            for action in (run, check) if afterwards else (check, run):
                action(unpickler)

        return instruction

    for (opcode,) in opcodes:
        RestrictedUnpickler.dispatch[opcode] = guarded(RestrictedUnpickler.dispatch[opcode])


_DICTS = (dict, OrderedDict, Counter)
_guard(RestrictedUnpickler._check_call, pickle.REDUCE)
_guard(RestrictedUnpickler._note_tuple, pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3, afterwards=True)
_guard(RestrictedUnpickler._check_build, pickle.BUILD)
_guard(lambda self: self._check_new(self.stack[-2]), pickle.NEWOBJ)
_guard(lambda self: self._check_new(self.stack[-3]), pickle.NEWOBJ_EX)
_guard(lambda self: self._check_change(self.stack[-3], *_DICTS), pickle.SETITEM)
_guard(lambda self: self._check_change(self.metastack[-1][-1], *_DICTS), pickle.SETITEMS)
_guard(lambda self: self._check_change(self.stack[-2], list), pickle.APPEND)
_guard(lambda self: self._check_change(self.metastack[-1][-1], list), pickle.APPENDS)
_guard(lambda self: self._check_change(self.metastack[-1][-1], set), pickle.ADDITEMS)
_guard(
    RestrictedUnpickler._refuse_instruction,
    *(pickle.INST, pickle.OBJ, pickle.EXT1, pickle.EXT2, pickle.EXT4, pickle.NEXT_BUFFER, pickle.READONLY_BUFFER),
)
RestrictedUnpickler.dispatch[pickle.BYTEARRAY8[0]] = RestrictedUnpickler._load_bytearray
