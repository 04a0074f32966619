"""What GPU scripts call. Host devices stand in for the GPUs."""

import concurrent.futures
import time
import types

import jax
import pytest

import eagergrad as eg
from eagergrad._backend import devices
from eagergrad.backends import _memory, _streams
from eagergrad.cuda import _devices

pytestmark = pytest.mark.usefixtures("host_gpus")
FIRST, SECOND = eg.device("cuda:0"), eg.device("cuda:1")


def test_a_name_without_an_index_follows_the_current_device():
    x = eg.ones(2, device="cuda")
    with eg.cuda.device(1):
        assert eg.cuda.current_device() == eg.accelerator.current_device_index() == 1
        made = [eg.ones(2, device="cuda"), x.cuda(), x.to("cuda"), eg.cuda.FloatTensor(2), eg.Generator("cuda")]
        assert [each.device for each in made] == [SECOND] * 5
        assert made[0].jax().devices() == {jax.devices()[1]}
        assert [each.device for each in (x * 2, x.cuda(0), eg.ones(2))] == [FIRST, FIRST, eg.device("cpu")]
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            assert thread.submit(eg.cuda.current_device).result() == 0
    with eg.cuda.device_of(made[0]), eg.cuda.device(None), eg.cuda.device(-1), eg.cuda.device_of(eg.ones(1)):
        assert eg.cuda.current_device() == 1
    assert made[0].cuda().device == FIRST


def test_the_default_device_and_compiled_steps_follow_it_too():
    step = eg.compile(lambda: eg.ones(2, device="cuda") * 2, fullgraph=True)
    eg.set_default_device("cuda")
    try:
        for wanted in (FIRST, SECOND, FIRST):
            eg.cuda.set_device(wanted)
            assert eg.zeros(1).device == eg.get_default_device() == wanted
    finally:
        eg.set_default_device(None)
    for index in (0, 1, 0):
        with eg.accelerator.device_index(index):
            assert step().device.index == index


@pytest.mark.parametrize("choose", ["set_device", "device", "Stream"])
def test_a_device_that_is_no_gpu_here_is_refused(choose):
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        getattr(eg.cuda, choose)(2)
    with pytest.raises(ValueError, match="Expected a cuda device"):
        getattr(eg.cuda, choose)("cpu")
    assert eg.cuda.current_device() == 0


def test_a_stream_and_its_device_are_current_in_its_block():
    usual, side = eg.cuda.current_stream(), eg.cuda.Stream(1, priority=-1)
    assert usual == eg.cuda.default_stream() != eg.cuda.Stream()
    side.wait_stream(usual)
    for block in (side, eg.cuda.stream(side)):
        with block, eg.cuda.stream(None):
            assert (eg.cuda.current_stream(), eg.cuda.current_stream(0)) == (side, usual)
            batch = eg.ones(2).pin_memory().to("cuda", non_blocking=True) * 2
        assert (eg.cuda.current_stream(), eg.cuda.current_stream(1)) == (usual, eg.cuda.default_stream(1))
    usual.wait_event(event := side.record_event())
    batch.record_stream(usual)
    event.synchronize()
    side.synchronize()
    assert event.query() and side.query() and event.device == batch.device == SECOND


def test_recording_an_event_does_not_wait_and_its_time_is_when_the_device_gets_there(monkeypatch):
    reached = [concurrent.futures.Future(), concurrent.futures.Future()]
    markers = iter(types.SimpleNamespace(is_ready=each.done, block_until_ready=each.result) for each in reached)
    monkeypatch.setattr(_streams, "_marker", lambda device: next(markers))
    monkeypatch.setattr(_streams, "time", types.SimpleNamespace(perf_counter=lambda: 1 + reached[1].done() / 4))
    start, end = eg.cuda.Event(enable_timing=True), eg.cuda.Event(enable_timing=True)
    try:
        start.record()
        end.record()
        assert not start.query()
    finally:
        reached[0].set_result(None)
        is_end_done = start.elapsed_time(start) or end.query()
        reached[1].set_result(None)
    assert not is_end_done and start.elapsed_time(end) == 250


def test_an_event_launches_what_waits_in_the_queue():
    start, end = eg.cuda.Event(enable_timing=True), eg.cuda.Event(enable_timing=True)
    before = time.perf_counter()
    start.record()
    result = eg.ones(2, device="cuda") * 2
    assert result._storage.value.array is None
    end.record()
    assert result._storage.value.array is not None
    assert 0 < start.elapsed_time(end) <= 1000 * (time.perf_counter() - before)


def test_misused_events():
    timed, plain = eg.cuda.Event(enable_timing=True), eg.cuda.Event()
    with pytest.raises(ValueError, match="must be recorded"):
        timed.elapsed_time(timed)
    with pytest.raises(ValueError, match="enable_timing=True"):
        timed.elapsed_time(plain)
    plain.record()
    with pytest.raises(RuntimeError, match="does not match recording stream's device"):
        plain.record(eg.cuda.Stream(1))
    with pytest.raises(NotImplementedError, match="between processes"):
        eg.cuda.Event(interprocess=True)


@pytest.fixture
def allocator(monkeypatch):
    """The second GPU's figures. A host device reports none."""
    figures = {"bytes_in_use": 10, "peak_bytes_in_use": 70, "pool_bytes": 80, "peak_pool_bytes": 80, "bytes_limit": 99}
    gpus = {FIRST: types.SimpleNamespace(memory_stats=dict), SECOND: types.SimpleNamespace(memory_stats=figures.copy)}
    monkeypatch.setattr(_memory, "devices", types.SimpleNamespace(to_jax=gpus.get, device=devices.device))
    monkeypatch.setattr(_memory, "_stale_peaks", {})
    return figures


def test_memory_statistics(allocator):
    with pytest.raises(NotImplementedError, match="JAX reports no 'bytes_in_use'"):
        eg.cuda.memory_allocated()
    eg.cuda.set_device(1)
    assert (eg.cuda.memory_allocated(), eg.cuda.max_memory_allocated(), eg.cuda.memory_reserved()) == (10, 70, 80)
    assert eg.cuda.mem_get_info() == eg.accelerator.get_memory_info() == (89, 99)
    assert eg.cuda.memory.memory_stats()["allocated_bytes.all.peak"] == 70
    assert eg.cuda.memory_summary().splitlines()[-1].split() == ["reserved_bytes.all.peak", "80"]


def test_a_gpus_properties(allocator, monkeypatch):
    gpu = types.SimpleNamespace(device_kind="Some GPU", compute_capability="8.6")
    monkeypatch.setattr(_devices, "devices", types.SimpleNamespace(to_jax=lambda device: gpu))
    assert eg.cuda.get_device_properties(1) == ("Some GPU", 8, 6, 99) and eg.cuda.is_tf32_supported()


@pytest.mark.filterwarnings("error")
def test_a_peak_warns_only_while_it_dates_from_before_the_reset(allocator):
    eg.cuda.reset_peak_memory_stats(1)
    assert (eg.cuda.memory_allocated(1), eg.cuda.max_memory_reserved(1)) == (10, 80)
    with pytest.warns(UserWarning, match="only an upper bound"):
        assert eg.cuda.max_memory_allocated(1) == 70
    allocator["peak_bytes_in_use"] = 75
    assert eg.cuda.max_memory_allocated(1) == 75
