"""What people keep in checkpoints besides tensors."""

import functools
import io
import pickle
import types

import pytest
import torch

import eagergrad as eg
from eagergrad._backend import devices
from eagergrad.torch_version import TorchVersion

DIRECTIONS = pytest.mark.parametrize(
    ("writer", "reader"), [(eg, torch), (torch, eg), (eg, eg)], ids=["to_pytorch", "from_pytorch", "own"]
)


def saved(T, obj, **options):
    file = io.BytesIO()
    T.save(obj, file, **options)
    file.seek(0)
    return file


def passed(writer, reader, obj):
    return reader.load(saved(writer, obj), weights_only=False)


def test_the_version():
    assert passed(torch, eg, torch.__version__) > "2.9"
    with eg.serialization.safe_globals([eg.torch_version.TorchVersion]):
        assert eg.load(saved(torch, torch.__version__)) == "2.13"
    assert [T.load(saved(eg, TorchVersion("2.13.0+x"))) for T in (eg, torch)] == ["2.13.0+x"] * 2


@DIRECTIONS
def test_a_generator_keeps_its_seed_and_does_not_start_again(writer, reader):
    def draw(T, generator):
        return T.rand(3, generator=generator).tolist()

    generator, first = writer.Generator().manual_seed(5), draw(reader, reader.Generator().manual_seed(5))
    assert draw(reader, passed(writer, reader, generator)) == first
    draw(writer, generator)
    with reader.serialization.safe_globals([reader.Generator]):
        loaded = reader.load(saved(writer, generator), weights_only=reader is eg)
    resumed = draw(reader, loaded)
    assert loaded.initial_seed() == 5 and resumed != first
    assert (resumed == draw(writer, generator)) == (writer is reader)


@DIRECTIONS
def test_data_parallel(writer, reader):
    model = writer.nn.DataParallel(writer.nn.Linear(2, 1))
    loaded = passed(writer, reader, model)
    assert type(loaded) is reader.nn.DataParallel
    assert loaded(reader.ones(2)).item() == pytest.approx(model(writer.ones(2)).item(), abs=1e-6)


@DIRECTIONS
def test_spectral_norm(writer, reader):
    model = writer.nn.utils.spectral_norm(writer.nn.Linear(3, 2))
    loaded = passed(writer, reader, model)
    loaded.load_state_dict(loaded.state_dict())
    assert loaded.state_dict()._metadata[""]["spectral_norm"] == {"weight.version": 1}
    assert loaded(reader.ones(3)).tolist() == pytest.approx(model(writer.ones(3)).tolist(), abs=1e-5)
    reader.nn.utils.remove_spectral_norm(loaded)
    assert not loaded._state_dict_hooks and (reader is torch or not loaded._load_state_dict_pre_hooks)


def test_spectral_norms_oldest_state_dict():
    def right_vector(T):
        model, weight = T.nn.utils.spectral_norm(T.nn.Linear(2, 2, bias=False)), T.tensor([[2.0, 1.0], [0.5, 3.0]])
        model.load_state_dict({"weight_orig": weight, "weight": weight / 3, "weight_u": T.tensor([0.6, 0.8])})
        return model.weight_v.tolist()

    assert right_vector(eg) == pytest.approx(right_vector(torch), abs=1e-5)


def doubling(module, args, output):
    return output * 2


@DIRECTIONS
def test_a_hooks_handle_still_removes_it(writer, reader):
    model = writer.nn.Identity()
    model.handle = model.register_forward_hook(doubling)
    loaded, orphan = passed(writer, reader, [model, writer.nn.Identity().register_forward_hook(doubling)])
    assert loaded(1) == 2
    loaded.handle.remove(), orphan.remove()
    assert loaded(1) == 1


@pytest.mark.parametrize("writer", [eg, torch])
def test_a_users_own_unpickler(writer):
    model = writer.nn.Identity()
    file = saved(writer, [writer.Generator().manual_seed(5), model, model.register_forward_hook(doubling)])
    generator, model, handle = eg.load(file, pickle_module=types.SimpleNamespace(Unpickler=pickle.Unpickler))
    handle.remove()
    assert (type(generator), generator.initial_seed(), model(1)) == (eg.Generator, 5, 1)


@DIRECTIONS
def test_named_results(writer, reader):
    loaded = passed(writer, reader, writer.tensor([1.0, 4.0]).max(0))
    assert (type(loaded), loaded.values.item()) == (reader.return_types.max, 4)


@pytest.mark.parametrize(
    "path", ["norm", "fft.rfft", "linalg.inv", "nn.functional.logsigmoid", "Tensor.add", "utils.data.default_collate"]
)
def test_functions_from_pytorchs_private_modules(path):
    ours, theirs = (functools.reduce(getattr, path.split("."), T) for T in (eg, torch))
    assert passed(torch, eg, theirs) is ours


def test_the_environment_can_choose_weights_only(monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "True")
    for T in (eg, torch):
        with pytest.warns(UserWarning, match="TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD detected"):
            assert T.load(saved(eg, range(2))) == range(2)
        with pytest.raises(pickle.UnpicklingError, match="Weights only load failed"):
            T.load(saved(eg, range(2)), weights_only=True)
    monkeypatch.setenv("TORCH_FORCE_WEIGHTS_ONLY_LOAD", "1")
    with pytest.raises(RuntimeError, match="Only one of"):
        eg.load(saved(eg, 0))
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "0")
    with pytest.raises(pickle.UnpicklingError, match="Weights only load failed"):
        eg.load(saved(eg, range(2)), weights_only=False)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_file_from_a_tpu(zipped, monkeypatch):
    real = devices.available
    with monkeypatch.context() as patch:  # a host device stands in for it
        patch.setattr(devices, "available", lambda name: real("cpu")[1:2] if name == "tpu" else real(name))
        try:
            contents = [eg.tensor([1.5], device="tpu"), eg.device("tpu:0")]
            data = saved(eg, contents, _use_new_zipfile_serialization=zipped).read()
            tensor, device = eg.load(io.BytesIO(data))
            assert (str(tensor.device), device) == ("tpu:0" if zipped else "cpu", eg.device("tpu:0"))
            assert eg.load(io.BytesIO(data), "cpu")[0].is_cpu
        finally:
            for cached in (devices._resolve, devices.to_jax, devices.placement):
                cached.cache_clear()
    for T in (torch, eg):
        tensor, _ = T.load(io.BytesIO(data))
        assert (str(tensor.device), tensor.tolist()) == ("cpu", [1.5])
