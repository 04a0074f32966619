"""Of an installed library, the code that a step runs is watched, and the rest does not stop it compiling."""

import functools
import gc
import importlib
import sys
import textwrap

import pytest
from compile.twins import assert_as_eager, data

import eagergrad as eg

SOURCE = """
    import collections, dataclasses, functools, time
    import eagergrad as eg

    SETTINGS, SCALE, VISITS = {"path": "plain"}, 2, []

    def plain(x): return x * SCALE
    def shifted(x): return x + SETTINGS["shift"]
    def timed(x): return x + (time.time() > 0)
    def cached(x): return x * ramp(len(x), SETTINGS["shift"]) * is_ready(eg.compiler.is_compiling())
    def when_compiling(x): return shifted(x) if eg.compiler.is_compiling() else x + SETTINGS["shift"]
    def counted(x):
        VISITS.append(1)
        return x
    def looked_up_once(x):
        if "found" not in SETTINGS:
            SETTINGS["found"] = timed(0)
        return x * SETTINGS["found"]

    @functools.lru_cache
    def ramp(size, start): return eg.arange(size) + start
    @functools.cache
    def is_ready(key): return timed(0)

    PATHS = {f.__name__: f for f in (plain, shifted, timed, cached, when_compiling, counted, looked_up_once)}
    def run(x): return PATHS[SETTINGS["path"]](x)

    class Memory:
        def __init__(self, keys): self.layers = [{"keys": keys}]

    @dataclasses.dataclass
    class Output(collections.OrderedDict):
        logits: object = None
        memory: object = None
        owner: object = None
        def __post_init__(self): self.update(logits=self.logits, memory=self.memory)

    class Model(eg.nn.Linear):
        def forward(self, x): return Output(super().forward(x), Memory(x * 2), self)
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    (tmp_path / "installed-1.0.dist-info").mkdir()
    (tmp_path / "installed.py").write_text(textwrap.dedent(SOURCE))
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("installed")
    del sys.modules["installed"]


def settled(step, x):
    """The result of a later call, which must run none of the library."""
    for _ in range(3):
        step(x)
    calls = []
    sys.setprofile(lambda frame, event, _: calls.append(frame.f_globals.get("__name__")))
    try:
        result = step(x)
    finally:
        sys.setprofile(None)
    assert "installed" not in calls
    return result


def test_what_has_run_is_watched(library):
    step, x = eg.compile(lambda x: library.run(x), fullgraph=True), eg.ones(1)
    assert settled(step, x).item() == 2
    library.SCALE = 3
    assert step(x).item() == 3
    library.PATHS["plain"] = lambda x: -x
    assert step(x).item() == -1


@pytest.mark.parametrize("path", ["shifted", "cached", "when_compiling"])
def test_code_that_is_reached_later_is_watched(library, path):
    step, x = eg.compile(library.run, fullgraph=True), eg.ones(2)
    settled(step, x)
    for shift in 5, 6:
        library.SETTINGS.update(path=path, shift=shift)
        assert step(x).tolist() == library.run(x).tolist()
        assert settled(step, x).tolist() == library.run(x).tolist()


def test_the_users_code_is_then_searched_only_if_it_runs(library):
    class Head:
        scale = 3

        def __call__(self, x):
            return library.run(x) * self.scale

        def load(self):
            return eg.load("weights.pt")

    library.PATHS["plain"] = lambda x: getattr(x, "neg")()  # noqa: B009 (code that does this may reach any method)
    step, x = eg.compile(Head(), fullgraph=True), eg.ones(1)
    assert settled(step, x).item() == -3
    Head.scale = 4
    assert step(x).item() == -4


def test_a_lazy_table_is_watched_without_being_loaded(library):
    class Lazy(dict):
        def values(self):
            raise AssertionError("this would import every model")

    library.PATHS = Lazy(library.PATHS)
    step, x = eg.compile(library.run, fullgraph=True), eg.ones(1)
    assert settled(step, x).item() == 2
    library.PATHS["plain"] = lambda x: -x
    assert step(x).item() == -1


def test_a_function_that_is_called_around_its_cache_is_watched(library):
    cached = functools.cache(library.plain)
    step = eg.compile(lambda x: library.plain(x) if eg.compiler.is_compiling() else x * cached(1), fullgraph=True)
    cached(1)
    assert settled(step, eg.ones(1)).item() == 2
    library.SCALE = 3
    assert step(eg.ones(1)).item() == 3


def test_what_only_the_first_call_does_is_no_obstacle(library):
    library.SETTINGS["path"] = "looked_up_once"
    assert settled(eg.compile(library.run, fullgraph=True), eg.ones(1)).item() == 1


@pytest.mark.parametrize(("path", "reason"), [("timed", "the module time"), ("counted", "changes Python state")])
def test_code_that_is_reached_later_may_make_it_fall_back(library, path, reason):
    step, x = eg.compile(library.run), eg.ones(1)
    settled(step, x)
    library.SETTINGS["path"] = path
    with pytest.warns(UserWarning, match=reason):
        results = [step(x).item() for _ in range(6)]
    assert (results, library.VISITS) == (([2] * 6, []) if path == "timed" else ([1] * 6, [1] * 6))


def test_a_librarys_result_keeps_its_classes(library):
    model, x = library.Model(3, 2), data(4, 3)
    compiled = eg.compile(model, fullgraph=True)
    first, second = settled(compiled, x), compiled(x + 1)
    assert (type(first), type(first.memory), list(first)) == (library.Output, library.Memory, ["logits", "memory"])
    assert first["memory"] is first.memory is not second.memory
    assert first["logits"] is first.logits
    assert first.owner is model
    assert first.memory.layers[0]["keys"].equal(x * 2)
    eg.testing.assert_close(*(eg.autograd.grad(each.logits.sum(), model.weight) for each in (first, model(x))))


@pytest.mark.parametrize("written", [None, 0, 1])
@pytest.mark.parametrize("returns_base", [False, True])
def test_results_may_be_views_of_each_other(written, returns_base):
    def forward(x):
        scores = x * x
        first = scores[0]
        return scores if returns_base else scores.t(), first, first.sin().sum()

    def scenario(compile):
        x = data(2, 3).requires_grad_()
        *views, loss = compile(forward)(x)
        if written is None:
            yield eg.autograd.grad(loss, views[1], retain_graph=True)
        else:
            views[written].mul_(x[1, 1])
            loss = 0
        (views[0].square().sum() + views[1].exp().sum() + loss).backward()
        yield views, x.grad

    assert_as_eager(scenario)


def test_what_a_garbage_collection_calls_is_no_part_of_the_step(library):
    @eg.compile(fullgraph=True)
    def step(x):
        return x * len([[] for _ in range(5000)])

    gc.callbacks.append(lambda phase, info: library.timed(0))
    try:
        assert step(eg.ones(2)).tolist() == step(eg.ones(2)).tolist() == [5000] * 2
    finally:
        gc.callbacks.pop()
