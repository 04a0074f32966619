"""What scripts ask and set before they train."""

import importlib

import jax
import pytest
from side_by_side import matches_pytorch, outcome

import eagergrad as eg


@matches_pytorch
def test_a_machine_without_accelerators(torch):
    yield [(each.is_available(), each.device_count()) for each in (torch.cuda, torch.xpu, torch.mps, torch.accelerator)]
    yield torch.backends.mps.is_available(), torch.cpu.is_available(), torch.cpu.current_device()
    yield torch.accelerator.current_accelerator(check_available=True), torch.cuda.get_rng_state_all()
    yield torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated(), torch.cuda.empty_cache()
    before = torch.get_rng_state()
    torch.cuda.manual_seed_all(3)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("name", ["synchronize", "current_device", "get_device_name", "get_rng_state", "Event"])
def test_asking_a_missing_gpu_says_how_to_get_one(name):
    with pytest.raises(RuntimeError, match=r"not available.*jax\[cuda"):
        getattr(eg.cuda, name)()


def test_synchronize_waits_for_queued_kernels():
    product = eg.ones(300, 300) @ eg.ones(300, 300)
    eg.cpu.synchronize()
    assert product.jax().is_ready()


def test_a_machine_with_gpus(host_gpus, monkeypatch):
    assert eg.cuda.is_available() and eg.cuda.device_count() == eg.accelerator.device_count() == 2
    assert eg.accelerator.current_accelerator() == eg.device("cuda")
    assert eg.cuda.get_device_name(1) == jax.devices()[1].device_kind
    eg.cuda.manual_seed(12)
    assert eg.cuda.initial_seed() == 12
    with eg.cuda.device("cuda:0"):
        assert eg.cuda.current_device() == 0
    assert outcome(eg.cuda.set_device, 2) is RuntimeError
    assert outcome(eg.cuda.set_device, "cpu") is ValueError
    with pytest.raises(RuntimeError, match="xla_gpu_deterministic_ops"):
        eg.use_deterministic_algorithms(True)
    with pytest.warns(UserWarning, match="xla_gpu_deterministic_ops"), eg.backends.cudnn.flags(deterministic=True):
        pass
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_deterministic_ops=true")
    eg.use_deterministic_algorithms(True)
    eg.use_deterministic_algorithms(False)


@matches_pytorch
def test_determinism_and_threads(torch):
    for mode in ("warn", 2, "sometimes", 0.5, "default"):
        yield outcome(torch.set_deterministic_debug_mode, mode), torch.get_deterministic_debug_mode()
        yield torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    yield outcome(torch.use_deterministic_algorithms, 1), outcome(torch.set_num_threads, 0)
    yield torch.set_num_threads(1), torch.get_num_threads()


@matches_pytorch
def test_switches(torch):
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    with cudnn.flags(benchmark=True, deterministic=True):
        yield cudnn.enabled, cudnn.benchmark, cudnn.deterministic
    yield cudnn.enabled, cudnn.benchmark, cudnn.deterministic, cudnn.allow_tf32
    for allowed in (True, False):
        matmul.allow_tf32 = allowed
        yield matmul.allow_tf32, torch.get_float32_matmul_precision()
    yield outcome(setattr, matmul, "allow_tf33", True)


def test_the_tf32_switch_reaches_the_kernels():
    def program():
        return str(jax.make_jaxpr(eg.as_jax(lambda x: x @ x))(jax.numpy.eye(2)))

    eg.backends.cuda.matmul.allow_tf32 = True
    try:
        assert "HIGHEST" not in program()
    finally:
        eg.backends.cuda.matmul.allow_tf32 = False
    assert "HIGHEST" in program()


@matches_pytorch
def test_limits_of_dtypes(torch):
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64):
        limits = torch.finfo(dtype)
        yield limits.bits, limits.eps, limits.min, limits.max, limits.tiny, limits.resolution, repr(limits)
    for dtype in (torch.uint8, torch.int32, torch.int64):
        limits = torch.iinfo(dtype)
        yield limits.bits, limits.min, limits.max, repr(limits)
    yield outcome(torch.finfo, torch.int32), outcome(torch.iinfo, torch.float32), outcome(torch.iinfo, torch.bool)


@pytest.mark.parametrize(
    "module", ["accelerator", "amp", "backends", "backends.cuda", "backends.cudnn", "cpu", "cuda", "cuda.amp", "mps"]
)
def test_a_missing_name_says_so(module):
    with pytest.raises(AttributeError, match="eagergrad lacks it"):
        importlib.import_module(f"eagergrad.{module}").Graph  # noqa: B018


def test_a_missing_switch_is_not_silently_set():
    with pytest.raises(AttributeError, match="eagergrad lacks it"):
        eg.backends.cudnn.allow_tf33 = True
