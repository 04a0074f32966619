import collections

import pytest

from eagergrad._runtime import cache, call, fusion, queue


@pytest.fixture
def runs(monkeypatch):
    """How many calls have been "interpreted" or run "alone", and how many sequences "fused"."""
    counts, run, interpret, run_fused = collections.Counter(), call.Call.run, call.Call._interpret, fusion.Fused.run

    def counting_run(self, *arguments):
        counts["alone"] += 1
        return run(self, *arguments)

    def counting_interpret(self, *arguments):
        results = interpret(self, *arguments)
        counts.update(interpreted=results is not None, alone=-(results is not None))
        return results

    def counting_fused(self, segment):
        has_run = run_fused(self, segment)
        counts["fused"] += has_run
        return has_run

    queue.flush()
    monkeypatch.setattr(call.Call, "run", counting_run)
    monkeypatch.setattr(call.Call, "_interpret", counting_interpret)
    monkeypatch.setattr(fusion.Fused, "run", counting_fused)
    return counts


@pytest.fixture
def start_afresh():
    """Forget all calls, and the work that they have counted."""
    return lambda: (queue.flush(), cache.entries.clear())
