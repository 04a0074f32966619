"""State that is hard to find is watched, or makes the step fall back. It never goes stale."""

import contextlib
import importlib
import sqlite3
import sys
import textwrap

import numpy as np
import pytest

import eagergrad as eg

# The source of a module whose `read()` gives what its `write(value)` was last given.
WATCHED = {
    "getattr_of_a_module": """
        from . import step as this
        write = lambda value: setattr(this, "scale_1", value)
        read = lambda: getattr(this, f"scale_{1}")""",
    "function_chosen_by_name": """
        from . import step as this
        NAME = "chosen"
        write, chosen = lambda value: setattr(this, "SCALE", value), lambda: SCALE
        read = lambda: getattr(this, NAME)()""",
    "constructor": """
        table = {}
        class Scale:
            def __init__(self): self.value = table[0]
        write, read = lambda value: table.update({0: value}), lambda: Scale().value""",
    "relative_import": """
        def write(value):
            from . import settings
            settings.SCALE = value
        def read():
            from .settings import SCALE
            return SCALE""",
    "mapping_proxy": """
        import types
        table = {}
        proxy = types.MappingProxyType(table)
        write, read = lambda value: table.update({0: value}), lambda: proxy[0]""",
    "dict_view": """
        table = {}
        view = table.values()
        write, read = lambda value: table.update({0: value}), lambda: sum(view)""",
    "memoryview": """
        view = memoryview(bytearray(1))
        write, read = lambda value: view.__setitem__(0, value), lambda: view[0]""",
    "getenv": """
        from os import getenv
        write, read = lambda value: patch.setenv("SCALE", str(value)), lambda: int(getenv("SCALE"))""",
    "argv": """
        import sys
        write, read = lambda value: patch.setattr(sys, "argv", [str(value)]), lambda: int(sys.argv[0])""",
    "builtin": """
        write, read = lambda value: patch.setattr("builtins.SCALE", value, raising=False), lambda: SCALE""",
    "replaced_code": """
        def read(): pass
        def write(value): read.__code__ = eval(f"lambda: {value}").__code__""",
    "enum_method": """
        import enum
        table = {}
        class Mode(enum.Enum):
            ON = 1
            def scale(self): return table[0]
        mode = Mode.ON
        write, read = lambda value: table.update({0: value}), lambda: mode.scale()""",
    "context_variable": """
        import contextvars
        variable = contextvars.ContextVar("scale")
        write, read = variable.set, lambda: variable.get()""",
    **{
        f"cache_of_{size}": f"""
        import functools
        table = {{}}
        cached = functools.lru_cache({size})(lambda key: table[key])
        def write(value):  # in the end, only the cache holds the value
            cached.cache_clear(), table.update(key=value), cached("key"), table.update(key=0)
        read = lambda: cached("key")"""
        for size in (None, 2)
    },
    "decorated_by_a_context_manager": """
        import contextlib
        table = {}
        @contextlib.contextmanager
        def block(): yield
        write, read = lambda value: table.update({0: value}), block()(lambda: table[0])""",
    "beside_constants_written_in_c": """
        import decimal, re, threading
        table, pattern, lock, one = {}, re.compile("a"), threading.Lock(), decimal.Decimal(1)
        write = lambda value: table.update({0: value})
        def read():
            with lock:
                return table[0] * int(one) * len(pattern.findall("a"))""",
}
UNWATCHABLE = {
    "globals": "write, read = lambda value: globals().update(scale=value), lambda: globals()['scale']",
    "eval": "write, read = lambda value: globals().update(scale=value), lambda: eval('scale')",
    "sys_modules": """
        import sys
        write, read = lambda value: globals().update(scale=value), lambda: sys.modules[__name__].scale""",
    "open": """
        name = str(path)
        write = lambda value: path.write_text(str(value))
        def read():
            with open(name) as file:
                return int(file.read())""",
    "path": "write, read = lambda value: path.write_text(str(value)), lambda: int(path.read_text())",
    "file_size": """
        import os
        name = str(path)
        write, read = lambda value: path.write_text("x" * value), lambda: os.path.getsize(name)""",
    "array_file": """
        from numpy import loadtxt
        name = str(path)
        write, read = lambda value: path.write_text(str(value)), lambda: int(loadtxt(name))""",
    "c_number": """
        import ctypes
        number = ctypes.c_int()
        write, read = lambda value: setattr(number, "value", value), lambda: number.value""",
    "data_frame": """
        import pandas
        frame = pandas.DataFrame({"scale": [0]})
        def write(value): frame.loc[0, "scale"] = value
        read = lambda: int(frame["scale"][0])""",
}


@pytest.fixture
def module_of(tmp_path, monkeypatch):
    def load(source):
        package = tmp_path / "hidden_state"
        package.mkdir()
        (package / "settings.py").write_text("")
        (package / "__init__.py").write_text("")
        imports = "".join(f"from . import {name}\n" for name in ("patch", "path") if name in source)
        (package / "step.py").write_text(imports + textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path)
        vars(importlib.import_module("hidden_state")).update(patch=monkeypatch, path=tmp_path / "scale")
        return importlib.import_module("hidden_state.step")

    yield load
    for name in [name for name in sys.modules if name.startswith("hidden_state")]:
        del sys.modules[name]


def results(module, **options):
    read, found = module.read, []
    scaled = eg.compile(lambda x: x * read(), **options)
    for value in (1, 1, 2):
        module.write(value)
        found.append(scaled(eg.ones(1)).item())
    return found


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("source", WATCHED.values(), ids=WATCHED)
def test_it_is_watched(module_of, source):
    assert results(module_of(source), fullgraph=True) == [1, 1, 2]


@pytest.mark.parametrize("source", UNWATCHABLE.values(), ids=UNWATCHABLE)
def test_it_makes_the_step_fall_back(module_of, source):
    with pytest.warns(UserWarning, match="falls back to eager, because it refers to"):
        assert results(module_of(source)) == [1, 1, 2]


def test_an_unseeded_random_source_makes_the_step_fall_back():
    noisy = eg.compile(lambda x: x + np.random.default_rng().random())
    with pytest.warns(UserWarning, match="without a seed"):
        assert len({noisy(eg.zeros(1, dtype=eg.float64)).item() for _ in range(2)}) == 2


def test_a_module_that_the_step_is_first_to_import_is_watched(module_of, tmp_path):
    read = module_of("def read():\n    from .settings import SCALE\n    return SCALE").read
    (tmp_path / "hidden_state" / "settings.py").write_text("SCALE = 1")
    scaled = eg.compile(lambda x: x * read(), fullgraph=True)
    assert [scaled(eg.ones(1)).item() for _ in range(2)] == [1, 1]
    sys.modules["hidden_state.settings"].SCALE = 2
    assert scaled(eg.ones(1)).item() == 2


def test_what_a_module_only_carries_does_not_stop_it_compiling():
    model = eg.nn.ReLU()
    with contextlib.closing(sqlite3.connect(":memory:")) as model.database:
        assert eg.compile(model, fullgraph=True)(eg.ones(1)).item() == 1
