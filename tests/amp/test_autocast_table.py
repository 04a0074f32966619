"""The dtypes that every row of the op table returns under autocast, against PyTorch on the CPU and on CUDA."""

import contextlib
import functools
import itertools

import jax
import pytest
import torch
from op_table import ROWS, Case, dtype_name, skip_unless, smooth_samples
from torch._subclasses.fake_tensor import FakeTensorMode

import eagergrad as eg
from eagergrad._core.trace import TraceScope
from eagergrad._ops.autocast import policies

pytestmark = [pytest.mark.op_table, pytest.mark.filterwarnings("ignore::UserWarning")]

# The dtype of a call's first floating tensor, and that of the others.
MIXES = [("float32", "float32"), ("bfloat16", "bfloat16"), ("bfloat16", "float32"), ("float32", "bfloat16")]
DIFFERENT = {
    # Each is one kernel here, where PyTorch casts the products inside. docs/differences.md has them.
    "cpu": {"gru", "gru_cell", "linalg.pinv", "lstm", "lstm_cell"},
    # Autocast lists neither. Fake tensors promote the operands of the first, and the second mixes dtypes in PyTorch.
    "cuda": {"normal", "linalg.solve_triangular"},
}


def operands(row, sample, mix):
    """Each tensor's values and dtype. Complex arguments stand for their real parts, which autocast does not skip."""
    found, floats = [], 0
    for tensor in Case(torch, row, sample).tensors:
        if not tensor.numel():  # PyTorch then returns before it looks at dtypes
            return None
        is_float = tensor.dtype.is_floating_point or tensor.dtype.is_complex
        found.append((tensor.detach().real.double().numpy(), mix[floats > 0] if is_float else dtype_name(tensor)))
        floats += is_float
    return found if floats > (mix[0] != mix[1]) else None


@contextlib.contextmanager
def cuda_region():
    """Fake tensors have no data, so they need no GPU. `torch.autocast` would turn itself off without one."""
    previous = torch.get_autocast_dtype("cuda")
    torch.set_autocast_dtype("cuda", torch.bfloat16)
    torch.set_autocast_enabled("cuda", True)
    try:
        with FakeTensorMode():
            yield
    finally:
        torch.set_autocast_enabled("cuda", False)
        torch.set_autocast_dtype("cuda", previous)


def pytorch_dtypes(row, sample, data, device, region):
    """None if PyTorch refuses the call, or needs values or a CUDA build to make it."""
    case = Case(torch, row, sample)
    with region:
        if device == "cpu":
            tensors = [torch.tensor(values, dtype=getattr(torch, dtype)) for values, dtype in data]
        else:
            tensors = [torch.empty(values.shape, dtype=getattr(torch, dtype), device=device) for values, dtype in data]
        try:
            return list(map(dtype_name, case(tensors)))
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
            return None


def expected_on_cpu(row, sample, data):
    return pytorch_dtypes(row, sample, data, "cpu", torch.autocast("cpu"))


def expected_on_cuda(row, sample, data):
    """Fake tensors check few dtypes, so a real kernel must take the call too: in float32, if autocast casts it."""
    name = row.name.removeprefix("nn.functional.").removeprefix("Tensor.").replace(".", "_")
    checked = operands(row, sample, MIXES[0]) if name in cast_on_cuda() else data
    if pytorch_dtypes(row, sample, checked, "cpu", contextlib.nullcontext()) is None:
        return None
    return pytorch_dtypes(row, sample, data, "cuda", cuda_region())


@functools.cache
def cast_on_cuda():
    names = torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCUDA")
    return {name.removeprefix("aten::").partition(".")[0] for name in names}


def our_dtypes(row, sample, data):
    case, found = Case(eg, row, sample), []
    tensors = [eg.tensor(values, dtype=getattr(eg, dtype)) for values, dtype in data]

    def call():
        with TraceScope() if row.traceable else contextlib.nullcontext(), eg.autocast("cpu"):
            found.extend(map(dtype_name, case(tensors)))

    try:
        jax.eval_shape(call) if row.traceable else call()  # tracing spares the compilation
    except RuntimeError as error:
        return error
    return found


@pytest.mark.costly(5)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("row", ROWS)
def test_results_have_pytorchs_dtypes(row, device, monkeypatch):
    if device == "cuda":
        monkeypatch.setattr(policies, "CPU", policies.ACCELERATOR)
    differences, compared = [], 0
    for sample, mix in itertools.product(smooth_samples(row, every_sample=True), MIXES):
        data = operands(row, sample, mix)
        expected = data and (expected_on_cpu if device == "cpu" else expected_on_cuda)(row, sample, data)
        compared += bool(expected)
        if expected and (found := our_dtypes(row, sample, data)) != expected:
            differences.append(f"{mix}: {found} here, {expected} in PyTorch")
    assert bool(differences) == (row.name in DIFFERENT[device]), differences
    skip_unless(compared, "the samples have no floating tensor, or PyTorch refuses them under autocast")
