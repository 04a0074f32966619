"""The float8 dtypes, beside PyTorch."""

import contextlib
import io

import numpy as np
import pytest
import safetensors.torch
import torch
from side_by_side import matches_pytorch, outcome

import eagergrad as eg
from eagergrad._runtime import queue

NAMES = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]
each_dtype = pytest.mark.parametrize("name", NAMES)


def bits(framework, tensor):
    return tensor.view(framework.uint8).tolist()


@each_dtype
@pytest.mark.parametrize("tier", [contextlib.nullcontext, queue.always_compiling])
def test_casts_round_as_pytorchs_do(name, tier):
    ties = (np.arange(2**14, dtype=np.uint32) << 18).view(np.float32)
    ties = ties[~np.isnan(ties)]
    values = np.concatenate([ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, 2 * ties)])
    with tier():
        ours = bits(eg, eg.tensor(values).to(getattr(eg, name)))
        widened = eg.arange(1, 256, dtype=eg.uint8).view(getattr(eg, name)).float().numpy()
    assert ours == bits(torch, torch.tensor(values).to(getattr(torch, name)))
    np.testing.assert_array_equal(widened, torch.arange(1, 256, dtype=torch.uint8).view(getattr(torch, name)).float())


@each_dtype
@matches_pytorch
def test_they_are_made_moved_and_printed(torch, name):
    dtype = getattr(torch, name)
    x = torch.tensor([[1.0, 0.3, 1e-3], [200.0, 0.0, -2.0]], dtype=dtype)
    yield str(x), x.tolist(), x[0, 1].item(), x.type(), x.element_size(), dtype.is_signed, dtype.is_floating_point
    limits = torch.finfo(dtype)
    yield limits.min, limits.max, limits.tiny, limits.bits, limits.resolution
    made = [
        torch.zeros(2, dtype=dtype),
        torch.ones(2, dtype=dtype),
        torch.tensor([1e6], dtype=dtype),
        x.clone().zero_(),
    ]
    moved = [x.t().contiguous(), torch.cat([x, x]), torch.stack([x, x]), x[torch.tensor([1, 0])], x.repeat(1, 2)]
    yield [bits(torch, each) for each in made + moved]
    x[0] = x[1]
    yield bits(torch, x), x.half(), x.to(torch.float8_e5m2).float(), outcome(x.numpy)


@matches_pytorch
def test_most_arithmetic_is_refused(torch):
    x = torch.tensor([1.0, -3.0]).to(torch.float8_e4m3fn)
    refused = [lambda: x + x, lambda: x * 2, lambda: x / x, lambda: x < x, x.neg, x.sum, x.exp, x.max, x.sort]
    refused += [lambda: x.add_(1), lambda: x * torch.ones(2), lambda: torch.cat([x, x.float()]), x.normal_]
    refused += [lambda: torch.randn(2, dtype=x.dtype), lambda: torch.set_default_dtype(x.dtype)]
    yield list(map(outcome, refused)), x.tolist()
    yield (
        (x * x).float(),
        x.abs().float(),
        x == 1,
        x.isnan(),
        x.sum(dtype=torch.float32),
        (x[None] @ x[:, None]).float(),
    )


@matches_pytorch
def test_gradients_pass_through_casts(torch):
    x = torch.tensor([0.3, 1.7], requires_grad=True)
    (x.to(torch.float8_e4m3fn).float() * torch.tensor([0.3, 5.2])).sum().backward()
    yield x.grad


@each_dtype
@pytest.mark.parametrize("writer, reader", [(eg, torch), (torch, eg)])
def test_checkpoints_pass_both_ways(name, writer, reader):
    x, file = writer.tensor([[0.5, 2.0], [4.0, 16.0]]).to(getattr(writer, name)), io.BytesIO()
    writer.save([x.t(), x[1]], file)
    file.seek(0)
    first, second = reader.load(file)
    assert first.dtype is getattr(reader, name) and first.stride() == (1, 2)
    assert (first.tolist(), second.tolist()) == ([[0.5, 4.0], [2.0, 16.0]], [4.0, 16.0])


def test_safetensors_files_hold_them(tmp_path):
    saved = {name: torch.tensor([0.5, 4.0]).to(getattr(torch, name)) for name in NAMES}
    safetensors.torch.save_file(saved, tmp_path / "model.safetensors")
    loaded = eg.load(tmp_path / "model.safetensors")
    assert {name: (each.dtype, each.tolist()) for name, each in loaded.items()} == {
        name: (getattr(eg, name), [0.5, 4.0]) for name in NAMES
    }
