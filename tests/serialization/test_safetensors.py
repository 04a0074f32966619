"""Reading safetensors files, beside the package's own reader for PyTorch."""

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch

import eagergrad as eg
from eagergrad._runtime import queue
from eagergrad.serialization import _safetensors

safe_open = _safetensors._opener(safetensors.safe_open)


@pytest.fixture
def path(tmp_path):
    tensors = {"w": torch.arange(2.0**18).view(4, 2, -1), "scalar": torch.tensor(3), "none": torch.ones(0, 2)}
    safetensors.torch.save_file(tensors, tmp_path / "model.safetensors", metadata={"format": "pt"})
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("index", [np.s_[...], np.s_[:], np.s_[1:3], np.s_[2:, 1:, :5], np.s_[1], np.s_[..., 2:4]])
def test_slices(path, index):
    with safe_open(path, "pt") as ours, safetensors.safe_open(path, "pt") as theirs:
        part, expected = ours.get_slice("w")[index], theirs.get_slice("w")[index]
        assert (ours.metadata(), ours.get_slice("w").get_dtype()) == ({"format": "pt"}, "F32")
    np.testing.assert_array_equal(part, expected)
    assert part.untyped_storage().nbytes() == part.nbytes


def test_odd_shapes_and_names(path):
    with safe_open(path, "pt") as file:
        assert (file.get_slice("scalar")[...].tolist(), file.get_tensor("none").shape) == (3, (0, 2))
        with pytest.raises(safetensors.SafetensorError, match="does not contain tensor"):
            file.get_tensor("__metadata__")
    assert eg.load(path, map_location="meta")["w"].is_meta


@pytest.mark.parametrize("name", ["model.safetensors", "model.pt"])
def test_kernels_use_what_was_read_and_writes_leave_copies_alone(path, name):
    eg.save(eg.load(path), path.with_name("model.pt"))
    weight = eg.load(path.with_name(name))["w"]
    address, copy = weight._storage.contents.ctypes.data, weight.clone()
    with queue.always_compiling():
        weight.sum().item()
        assert weight._storage.contents.unsafe_buffer_pointer() == address
        weight.add_(1)
    assert (weight[0, 0, :2].tolist(), copy[0, 0, :2].tolist()) == ([1, 2], [0, 1])
