"""Where a checkpoint is written, and what zip tools do to it afterwards."""

import io
import os
import shutil
import tempfile
import zipfile

import pytest
import torch

import eagergrad as eg


@pytest.mark.parametrize("zipped", [True, False])
def test_saving_to_the_name_of_an_open_file_reaches_it(zipped, tmp_path):
    with tempfile.NamedTemporaryFile(dir=tmp_path) as file:
        for size in (900, 2):
            eg.save(eg.ones(size), file.name, _use_new_zipfile_serialization=zipped)
            assert torch.load(io.BytesIO(os.pread(file.fileno(), 10**5, 0))).shape == (size,)
    assert os.listdir(tmp_path) == []


def test_saving_to_a_file_that_has_only_a_descriptor(tmp_path):
    with tempfile.TemporaryFile(dir=tmp_path, buffering=0) as file:
        for value in (1, 2):
            eg.save(value, f"/dev/fd/{file.fileno()}")
            file.seek(0)
            assert eg.load(file) == value
    assert os.listdir(tmp_path) == []


def test_a_hard_link_sees_the_new_checkpoint_and_a_reader_keeps_the_old(tmp_path):
    path, link = tmp_path / "model.pt", tmp_path / "link.pt"
    eg.save(1, path)
    with open(path, "rb") as reader:
        eg.save(2, path)
        assert eg.load(reader) == 1
    os.link(path, link)
    eg.save(3, path)
    assert eg.load(link) == 3


def disk_full(*_):
    raise OSError("No space left on device")


@pytest.mark.parametrize("before", [b"", b"an older checkpoint"])
def test_a_failed_save_leaves_an_open_file_as_it_was(before, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", disk_full)
    with open(tmp_path / "model.pt", "wb", buffering=0) as file:
        file.write(before)
        with pytest.raises(OSError, match="No space"):
            eg.save(eg.ones(2), file.name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_failed_overwrite_names_the_complete_copy(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "copyfileobj", disk_full)
    with open(tmp_path / "model.pt", "wb") as file:
        eg.save(1, file.name)
        with pytest.raises(OSError, match="complete checkpoint is") as caught:
            eg.save(2, file.name)
    assert eg.load(caught.value.__notes__[0].rpartition(" is ")[2]) == 2


def rezipped(*folders, separator="/"):
    original, file = io.BytesIO(), io.BytesIO()
    torch.save({"weight": torch.zeros(10**5), "step": torch.tensor(3)}, original)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as target:
        target.writestr("__MACOSX/model/._data.pkl", b"\0")
        target.mkdir("model")
        for folder in folders:
            for name in sorted(source.namelist(), reverse=True):
                target.writestr((folder + name.partition("/")[2]).replace("/", separator), source.read(name))
    file.seek(0)
    return file


@pytest.mark.parametrize(("folder", "separator"), [("model/", "/"), ("", "/"), ("runs/model/", "/"), ("model/", "\\")])
def test_a_file_that_was_unzipped_and_zipped_again(folder, separator):
    loaded = eg.load(rezipped(folder, separator=separator))
    assert (loaded["weight"].tolist(), loaded["step"].item()) == ([0] * 10**5, 3)


def test_a_zip_of_several_checkpoints_is_refused():
    with pytest.raises(RuntimeError, match="several checkpoints: best/, last/"):
        eg.load(rezipped("best/", "last/"))
