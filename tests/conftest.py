import os
import platform

# Tests compile thousands of tiny kernels, and run each once: optimising them only costs time.
if not os.environ.get("EAGERGRAD_TEST_OPTIMIZED"):
    os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ.get('XLA_FLAGS', '')}"
# The workers of a parallel run share one GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# PyTorch's vector and scalar loops disagree at some edge values, and the vectors' width decides which one runs.
if platform.machine() == "x86_64":
    os.environ.setdefault("ATEN_CPU_CAPABILITY", "avx2")

import collections
import contextlib
import zlib

import jax
import pytest
import torch
from host_accelerators import by_default_on, standing_in

import eagergrad as eg
from eagergrad._backend import settings, value_checks
from eagergrad._runtime import cache, call, fusion, policy, queue

jax.config.update("jax_num_cpu_devices", 4)
torch.set_num_threads(1)


# By default each costly check runs on one row of the op table in this many.
TURNS, USUAL_TURN = 6, 2


# What `--device` runs by default. The other tests are about the CPU, or name their devices themselves.
ON_ANY_DEVICE = ("tests/test_op_table.py", "tests/autograd", "tests/test_training.py")


def pytest_addoption(parser):
    parser.addoption("--device", help="eagergrad's default device, such as cuda; with host-cuda, host devices stand in")
    parser.addoption("--turn", type=int, help=f"which of {TURNS} shares of the costly op checks to run")
    parser.addoption("--every-row", action="store_true", help="run the costly op checks on all rows, as -k does")
    parser.addoption("--every-sample", action="store_true", help="run the costly op checks on all samples of all rows")


def pytest_configure(config):
    if config.getoption("--device") and config.args_source is not config.ArgsSource.ARGS:
        config.args[:] = [str(config.rootpath / path) for path in ON_ANY_DEVICE]
    config.addinivalue_line("markers", "cpu_only: skipped under --device, because it needs a CPU tensor")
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


@pytest.fixture(scope="session", autouse=True)
def default_device(request):
    """Where eagergrad's tensors are made. PyTorch, the oracle, stays on the CPU."""
    name = request.config.getoption("--device") or "cpu"
    with contextlib.ExitStack() as stack:
        if name.startswith("host-"):
            name = name.removeprefix("host-")
            stack.enter_context(standing_in(eg.device(name).type))
        if name != "cpu":
            stack.enter_context(by_default_on(name))
            stack.enter_context(settings.switches_restored())
            eg.backends.cudnn.allow_tf32 = False  # the tolerances are float32's
            # The tests expect an error from the op that caused it.
            stack.enter_context(pytest.MonkeyPatch.context()).setattr(value_checks, "reads_at_once", True)
        yield eg.device(name)


@pytest.fixture(autouse=True)
def seeded():
    """A test draws the same numbers whichever tests ran before it."""
    eg.manual_seed(0)
    torch.default_generator.manual_seed(0)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu_only") and item.config.getoption("--device") not in (None, "cpu"):
        pytest.skip("it needs a CPU tensor")


@pytest.fixture
def host_gpus():
    """Two host devices stand in for "cuda:0" and "cuda:1"."""
    with standing_in("cuda"):
        yield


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
def tier(request, default_device):
    if request.param == "interpreted" and default_device.type != "cpu":
        pytest.skip("only a CPU interprets")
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
