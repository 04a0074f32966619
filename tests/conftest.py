import os
import platform

# Tests compile thousands of tiny kernels, and run each once: optimising them only costs time.
if not os.environ.get("EAGERGRAD_TEST_OPTIMIZED"):
    os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ.get('XLA_FLAGS', '')}"
# PyTorch's vector and scalar loops disagree at some edge values, and the vectors' width decides which one runs.
if platform.machine() == "x86_64":
    os.environ.setdefault("ATEN_CPU_CAPABILITY", "avx2")

import collections
import contextlib
import zlib

import jax
import pytest
import torch

from eagergrad._runtime import cache, call, fusion, policy, queue

jax.config.update("jax_num_cpu_devices", 4)
torch.set_num_threads(1)


# By default each costly check runs on one row of the op table in this many.
TURNS, USUAL_TURN = 6, 2


def pytest_addoption(parser):
    parser.addoption("--turn", type=int, help=f"which of {TURNS} shares of the costly op checks to run")
    parser.addoption("--every-row", action="store_true", help="run the costly op checks on all rows, as -k does")
    parser.addoption("--every-sample", action="store_true", help="run the costly op checks on all samples of all rows")


def pytest_configure(config):
    config.addinivalue_line("markers", "op_table: driven by the rows of eagergrad/_samples")
    config.addinivalue_line("markers", "costly(number): a check that the op table's rows take turns at")


def turn_of(config):
    """None if every row is checked."""
    if config.getoption("--turn") is not None:
        return config.getoption("--turn") % TURNS
    if config.getoption("--every-sample") or config.getoption("--every-row") or config.getoption("keyword"):
        return None
    return USUAL_TURN


def pytest_report_header(config):
    turn = turn_of(config)
    return f"costly op checks: {'every row' if turn is None else f'--turn {turn}'}"


def pytest_collection_modifyitems(config, items):
    turn = turn_of(config)

    def is_due(item):
        costly = item.get_closest_marker("costly")
        if costly is None or turn is None or any("[" in argument for argument in config.args):  # a test named in full
            return True
        return (zlib.crc32(item.callspec.id.encode()) + costly.args[0]) % TURNS == turn

    config.hook.pytest_deselected(items=[item for item in items if not is_due(item)])
    items[:] = filter(is_due, items)


@pytest.fixture
def compiled():
    """Every kernel is compiled at first sight."""
    with queue.always_compiling():
        yield


@pytest.fixture
def interpreted(monkeypatch):
    """Nothing is compiled at first sight, whatever `EAGERGRAD_JIT` says, and nothing has earned it yet."""
    queue.flush()
    cache.entries.clear()
    monkeypatch.setattr(policy, "always_compiles", False)


@pytest.fixture(params=["interpreted", "compiled"])
def tier(request):
    request.getfixturevalue(request.param)
    return request.param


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


@pytest.fixture
def every_sample(request):
    return request.config.getoption("--every-sample")


@pytest.fixture
def compilations():
    """`with compilations() as seen:` lists the programs that JAX lowers inside the block."""

    @contextlib.contextmanager
    def watch():
        seen = []

        def listener(event, duration, **details):
            if event.endswith("jaxpr_to_mlir_module_duration"):
                seen.append(details.get("fun_name", event))

        jax.monitoring.register_event_duration_secs_listener(listener)
        try:
            yield seen
        finally:
            jax.monitoring.unregister_event_duration_listener(listener)

    return watch
