import argparse
import collections
import io
import os
import pickle
import subprocess
import sys
import zipfile

import jax
import numpy as np
import pytest
import safetensors.torch
import torch

import eagergrad as eg

DIRECTIONS = pytest.mark.parametrize(
    ("writer", "reader"), [(eg, torch), (torch, eg), (eg, eg)], ids=["to_pytorch", "from_pytorch", "own"]
)
DTYPES = [
    "bool",
    "uint8",
    "uint16",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


def saved(T, obj, **options):
    file = io.BytesIO()
    T.save(obj, file, **options)
    file.seek(0)
    return file


def described(tensor):
    geometry = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    return type(tensor).__name__, str(tensor.dtype), geometry, tensor.requires_grad, tensor.tolist(), vars(tensor)


def tensors(T):
    grid = T.arange(24.0).view(2, 3, 4)
    noted, parameter = T.ones(2), T.nn.Parameter(T.ones(2), requires_grad=False)
    noted.note = parameter.note = "kept"
    return [
        *(T.tensor([[0, 1, 5]], dtype=getattr(T, name)) for name in DTYPES),
        *(grid.clone().permute(2, 0, 1), grid[1, ::2, 1:], grid[0, 0].expand(2, 4), grid[1, 1, 1], grid[:0]),
        *(T.empty(0, 3), T.tensor(2.5, requires_grad=True), T.tensor([1 + 2j]).conj(), T.tensor([1 + 2j]).conj().imag),
        *(T.nn.Parameter(T.ones(2, 2)), noted, parameter),
    ]


@DIRECTIONS
def test_tensors_keep_dtype_geometry_and_attributes(writer, reader):
    loaded = reader.load(saved(writer, tensors(writer)))
    assert list(map(described, loaded)) == list(map(described, tensors(reader)))


@DIRECTIONS
def test_shared_storages_stay_shared(writer, reader):
    base = writer.arange(6.0)
    part, whole, again, storage = reader.load(saved(writer, [base[2:].view(2, 2).t(), base, base, base.storage()]))
    part[0].mul_(10)
    assert whole is again
    assert whole.tolist() == storage.tolist() == [0, 1, 20, 3, 40, 5]


@DIRECTIONS
def test_plain_objects(writer, reader):
    def objects(T):
        plain = [None, 2**70, -1.5, "é", b"\xff", 1j, {1}, bytearray(b"a"), collections.Counter("aab"), (1, [2])]
        return [*plain, T.Size([2, 3]), T.bfloat16, T.device("cuda", 1), T.strided]

    loaded = reader.load(saved(writer, objects(writer)))
    assert [(type(each), each) for each in loaded] == [(type(each), each) for each in objects(reader)]


@pytest.mark.filterwarnings("ignore:Sparse invariant")
@DIRECTIONS
def test_sparse_tensors(writer, reader):
    loaded = reader.load(saved(writer, writer.sparse_coo_tensor([[2, 0, 2]], [1.0, 2.0, 3.0], (4,))))
    assert (loaded.is_coalesced(), loaded.to_dense().tolist()) == (False, [2, 0, 4, 0])


def training(T):
    model = T.nn.Sequential(T.nn.Linear(3, 4, bias=False), T.nn.BatchNorm1d(4), T.nn.Tanh(), T.nn.Linear(4, 1))
    optimizer = T.optim.AdamW(model.parameters(), lr=0.05)
    return {
        "model": model,
        "optimizer": optimizer,
        "scheduler": T.optim.lr_scheduler.MultiStepLR(optimizer, [2, 4], 0.5),
    }


def train(T, model, optimizer, scheduler):
    data, losses = T.tensor(np.random.default_rng(0).normal(size=(8, 4)), dtype=T.float32), []
    for _ in range(3):
        optimizer.zero_grad()
        loss = T.nn.functional.mse_loss(model(data[:, :3]), data[:, 3:])
        loss.backward()
        optimizer.step()
        scheduler.step()
        losses.append(loss.item())
    return losses


@DIRECTIONS
@pytest.mark.parametrize("whole_objects", [False, True])
@pytest.mark.usefixtures("compiled")  # the tiers agree only to rounding
def test_resumed_training_continues_with_the_same_losses(writer, reader, whole_objects, tmp_path):
    writer.manual_seed(0)
    running, path = training(writer), tmp_path / "checkpoint.pt"
    train(writer, **running)
    if whole_objects:
        writer.save(running, path)
        resumed = reader.load(path, weights_only=False)
    else:
        writer.save({name: part.state_dict() for name, part in running.items()}, path)
        resumed, checkpoint = training(reader), reader.load(path, mmap=True)
        assert checkpoint["model"]._metadata["1"] == {"version": 2}
        for name, part in resumed.items():
            part.load_state_dict(checkpoint[name])
    np.testing.assert_allclose(train(reader, **resumed), train(writer, **running), rtol=0 if writer is reader else 1e-4)


@DIRECTIONS
def test_functions_are_named_as_in_pytorch(writer, reader):
    def functions(T):
        return [T.nn.functional.gelu, T.nn.functional.softplus, T.tanh, T.nn.Linear]

    assert reader.load(saved(writer, functions(writer)), weights_only=False) == functions(reader)


@pytest.mark.parametrize("protocol", [1, 3, 4, 5])
def test_other_pickle_protocols(protocol):
    file = saved(eg, {"x": eg.ones(2), "y": [{1}, bytearray(b"ab"), b""]}, pickle_protocol=protocol)
    loaded = eg.load(file)
    file.seek(0)
    assert (loaded["x"].tolist(), loaded["y"]) == ([1, 1], [{1}, bytearray(b"ab"), b""])
    assert torch.load(file, weights_only=False)["x"].tolist() == [1, 1]


@pytest.mark.parametrize("writer", [eg, torch])
def test_other_classes_need_permission(writer):
    data = saved(writer, argparse.Namespace(rate=writer.ones(1))).getvalue()
    assert eg.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data)) == ["argparse.Namespace"]
    with eg.serialization.safe_globals([argparse.Namespace]):
        assert eg.load(io.BytesIO(data)).rate.tolist() == [1]
    with pytest.raises(pickle.UnpicklingError, match=r"Unsupported global: GLOBAL argparse\.Namespace"):
        eg.load(io.BytesIO(data))


def test_eagergrads_own_classes_can_be_allowed():
    with eg.serialization.safe_globals([eg.nn.Linear]):
        assert eg.load(saved(torch, torch.nn.Linear(2, 3))).weight.shape == (3, 2)


def test_a_sharded_model_trains_and_saves():
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[:2]), ("rows",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
    model = eg.nn.Linear(3, 4).to(sharding)
    optimizer = eg.optim.Adam(model.parameters())
    model(eg.ones(3)).sum().backward()
    optimizer.step()
    assert len(optimizer.state[model.weight]["exp_avg"].jax().devices()) == 2
    assert torch.load(saved(eg, model.state_dict()))["weight"].tolist() == model.weight.tolist()


class Tagged(eg.Tensor):
    pass


def test_a_subclass_of_tensor_is_kept_if_allowed():
    data = saved(eg, eg.ones(2).as_subclass(Tagged)).getvalue()
    with eg.serialization.safe_globals([Tagged]):
        assert type(eg.load(io.BytesIO(data))) is Tagged
    with pytest.raises(pickle.UnpicklingError, match="Tagged"):
        eg.load(io.BytesIO(data))


def test_map_location():
    file = io.BytesIO()
    with zipfile.ZipFile(saved(eg, eg.ones(2))) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"\x03\x00\x00\x00cpu", b"\x07\x00\x00\x00cuda:99"))

    def load(map_location):
        tensor = eg.load(io.BytesIO(file.getvalue()), map_location)
        return str(tensor.device), (tensor + 1).tolist()

    assert load("cpu") == load(eg.device("cpu")) == load(lambda storage, location: storage) == ("cpu", [2, 2])
    assert load({"cuda:99": "cpu:1"}) == ("cpu:1", [2, 2])
    for unmapped in (None, {}, lambda storage, location: None):
        with pytest.raises(RuntimeError, match=r"deserialize object on a CUDA device.*map_location"):
            load(unmapped)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    path = tmp_path / "model.pt"
    eg.save(eg.ones(2), path)
    with pytest.raises((pickle.PicklingError, AttributeError)):
        eg.save([eg.zeros(2), lambda: 0], path)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        eg.save(eg.zeros(2), path)
    assert (eg.load(path).tolist(), os.listdir(tmp_path)) == ([1, 1], ["model.pt"])


def test_save_follows_links_and_keeps_permissions(tmp_path):
    path, link = tmp_path / "model.pt", tmp_path / "latest.pt"
    path.touch(0o600)
    link.symlink_to(path)
    eg.save(3, link)
    assert (link.is_symlink(), eg.load(path), path.stat().st_mode & 0o777) == (True, 3, 0o600)
    with pytest.raises(RuntimeError, match=r"Parent directory .* does not exist"):
        eg.save(3, tmp_path / "missing" / "model.pt")


def test_records_of_zip64_archives_are_aligned_too(tmp_path, monkeypatch):
    monkeypatch.setattr(eg.serialization._archive, "_ZIP64_FROM", 8)
    eg.save([eg.arange(3.0), eg.arange(5)], tmp_path / "model.pt")
    loaded = torch.load(tmp_path / "model.pt", mmap=True)
    assert [(each.data_ptr() % 64, each.tolist()) for each in loaded] == [(0, [0, 1, 2]), (0, [0, 1, 2, 3, 4])]


def test_safetensors_load_by_their_suffix(tmp_path):
    expected = {name: torch.tensor([[0, 1, 5]], dtype=getattr(torch, name)) for name in DTYPES[:-1]}
    safetensors.torch.save_file(expected | {"scalar": torch.tensor(1.5)}, tmp_path / "model.safetensors")
    loaded = eg.load(tmp_path / "model.safetensors")
    assert loaded.pop("scalar").add_(1).tolist() == 2.5
    assert {key: described(each) for key, each in loaded.items()} == {
        key: described(each) for key, each in expected.items()
    }


def test_a_script_saves_and_loads_with_no_pytorch(tmp_path):
    script = """
import sys, torch, safetensors, safetensors.torch
model = torch.load("model.pt", weights_only=False)
safetensors.torch.save_model(model.bfloat16(), "model.safetensors")
with safetensors.safe_open("model.safetensors", "pt") as file:
    row = file.get_slice("weight")[1:]
torch.save([safetensors.torch.load_file("model.safetensors"), row], "back.pt")
assert type(row) is sys.modules["eagergrad"].Tensor
"""
    model = torch.nn.Linear(3, 2)
    torch.save(model, tmp_path / "model.pt")
    (tmp_path / "script.py").write_text(script)
    subprocess.run([sys.executable, "-m", "eagergrad", "run", "script.py"], cwd=tmp_path, check=True)
    state, row = torch.load(tmp_path / "back.pt")
    torch.testing.assert_close([state, row], [dict(model.bfloat16().state_dict()), model.weight[1:]], rtol=0, atol=0)
