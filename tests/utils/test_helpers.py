import importlib
import itertools

from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg
from eagergrad._runtime import queue
from eagergrad.utils import benchmark


def utility(torch, name):
    return importlib.import_module(f"{torch.__name__}.utils.{name}")


@matches_pytorch
def test_weak_references(torch):
    weak, first, second = utility(torch, "weak"), torch.ones(2), torch.ones(2)
    table, reference = weak.WeakTensorKeyDictionary(), weak.TensorWeakRef(first)
    table[first], table[second] = 1, 2
    yield table[first], table.get(torch.ones(2)), second in table, 3 in table, reference() is first, len(table.copy())
    del first
    yield list(table.values()), reference(), table.pop(second), len(table)


@matches_pytorch
def test_module_tracker(torch):
    seen = []

    class Probe(torch.nn.Module):
        def forward(self, x):
            seen.append((sorted(tracker.parents), tracker.is_bw))
            y = x.sin()
            y.register_hook(lambda grad: seen.append((sorted(tracker.parents), tracker.is_bw)))
            return y.cos()

    with utility(torch, "module_tracker").ModuleTracker() as tracker:
        torch.nn.Sequential(Probe(), torch.nn.Sequential(Probe()))(sample(torch, 2) * 1).sum().backward()
        yield seen, sorted(tracker.parents)


@matches_pytorch
def test_small_names(torch):
    def function():
        pass

    torch.utils.set_module(function, "elsewhere")
    yield function.__module__, outcome(torch.utils.set_module, function, 1)
    yield torch.utils.checkpoint.get_device_states(torch.ones(2), {"a": [torch.ones(2, device="meta")]}, 3)


def test_device_states_restore_the_stream():
    state, first = eg.get_rng_state(), eg.rand(3)
    eg.utils.checkpoint.set_device_states([0], [state])
    assert eg.equal(eg.rand(3), first)


def test_the_benchmark_timer():
    def measure(**labels):
        ticks = itertools.count()
        setup = {"timer": lambda: next(ticks), "globals": {"ticks": ticks}, "label": "sums"}
        return benchmark.Timer("next(ticks), torch.float32", **setup, **labels)

    results = [
        measure(sub_label="small", description="a").timeit(4),
        measure(sub_label="small", description="b").blocked_autorange(min_run_time=5),
        measure(sub_label="large", description="a").adaptive_autorange(max_run_time=100),
    ]
    assert [(each.median, len(each.times)) for each in results] == [(1.25, 1), (2, 3), (2, 4)]
    assert str(benchmark.Compare(results)).splitlines()[2:4] == ["small  |  1.2  |  2.0", "large  |  2.0  |     "]
    assert "Median: 1.25 s" in repr(results[0])
    x = eg.ones(2)
    benchmark.Timer("x.sin()", globals={"x": x}).timeit(3)
    assert not queue._waiting
