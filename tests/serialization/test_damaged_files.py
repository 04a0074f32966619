import collections
import functools
import io
import pickle
import struct
import tracemalloc
import zipfile

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import eagergrad as eg

CLEAN_ERRORS = (RuntimeError, pickle.UnpicklingError, EOFError)
EXAMPLES = settings(max_examples=300, deadline=None, derandomize=True, database=None)
EDITS = st.lists(
    st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 3), st.binary(max_size=4)), min_size=1, max_size=3
)


def saved(T, obj, **options):
    file = io.BytesIO()
    T.save(obj, file, **options)
    return file.getvalue()


@functools.cache
def checkpoint(T):
    base = T.arange(6.0)
    weights = collections.OrderedDict(weight=T.nn.Parameter(base.view(2, 3)), tail=base[4:], mask=T.tensor([True]))
    return saved(T, {"model": weights, "half": T.ones(2, dtype=T.bfloat16), "size": T.Size([2]), "epoch": [3, b"a"]})


def contents(obj, depth=0):
    """Reads every value, which a tensor that reached outside its storage would not survive."""
    if isinstance(obj, eg.Tensor):
        return (
            str(obj.dtype),
            obj.shape,
            obj.tolist() if obj.numel() < 1000 and max(obj.shape, default=0) < 1000 else None,
        )
    if isinstance(obj, dict | list | tuple) and depth < 5:
        return [contents(each, depth + 1) for each in (obj.items() if isinstance(obj, dict) else obj)]
    return obj


def edited(data, edits):
    for place, removed, inserted in edits:
        at = int(place * len(data))
        data = data[:at] + inserted + data[at + (removed or len(inserted)) :]
    return data


def repacked(data, edit, record="data.pkl", compression=zipfile.ZIP_STORED):
    """With fresh checksums, so that the damage reaches the unpickler."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(file, "w", compression) as target:
        for name in source.namelist():
            target.writestr(name, edit(source.read(name)) if name.endswith(record) else source.read(name))
    return file.getvalue()


def load(data):
    tracemalloc.start()
    try:
        return eg.load(io.BytesIO(data))
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**25


@pytest.mark.parametrize("T", [eg, torch])
def test_every_truncation_is_refused(T):
    for length in range(len(checkpoint(T))):
        with pytest.raises(CLEAN_ERRORS, match="checkpoint"):
            eg.load(io.BytesIO(checkpoint(T)[:length]))


@EXAMPLES
@given(st.sampled_from([eg, torch]), EDITS)
def test_an_altered_file_is_refused_or_loads_the_same(T, edits):
    try:
        loaded = load(edited(checkpoint(T), edits))
    except CLEAN_ERRORS:
        return
    assert contents(loaded) == contents(load(checkpoint(T)))


@EXAMPLES
@given(st.sampled_from([eg, torch]), EDITS, st.floats(0.5, 4))
def test_an_altered_pickle_is_refused_or_gives_readable_tensors(T, edits, kept):
    try:
        loaded = load(repacked(checkpoint(T), lambda data: edited(data, edits)[: int(kept * len(data))]))
    except CLEAN_ERRORS:
        return
    contents(loaded)


def test_altered_values_fail_their_checksum():
    data = saved(eg, eg.tensor([1.5]))
    with pytest.raises(RuntimeError, match="data/0 fails its checksum"):
        load(data.replace(struct.pack("<f", 1.5), struct.pack("<f", 2.5)))


HUGE = b"J" + struct.pack("<i", 2**31 - 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"K\x07t", HUGE + b"t", "should have 8589934588 bytes, but has 28"),  # the storage's count
        (b"K\x07\x85", HUGE + b"\x85", "needs 8589934588 bytes, but its storage has 28"),  # the size
        (b"K\x01\x85", HUGE + b"\x85", "but its storage has 28"),  # the stride
        (b"QK\x00", b"QK\x01", "needs 32 bytes"),  # the offset
        (b"K\x01\x85", b"J\xff\xff\xff\xff\x85", "non-negative"),
    ],
)
def test_sizes_beyond_the_stored_bytes(old, new, message):
    with pytest.raises(CLEAN_ERRORS, match=message):
        load(repacked(saved(eg, eg.ones(7)), lambda data: data.replace(old, new)))


def test_a_directory_that_claims_more_than_the_file_has():
    data = bytearray(saved(eg, eg.ones(7)))
    struct.pack_into("<II", data, data.index(b"PK\x01\x02") + 20, 2**32 - 2, 2**32 - 2)
    with pytest.raises(RuntimeError, match="claim more than"):
        load(bytes(data))


@pytest.mark.parametrize(
    "pickled",
    [
        b"cbuiltins\nprint\n(tR.",
        b"(ibuiltins\nprint\n.",
        b"cbuiltins\nbytearray\n" + HUGE + b"\x85R.",
        b"ctorch\nTensor\n" + HUGE + b"\x85R.",
        b"ctorch\nTensor\n" + HUGE + b"\x85\x81.",
        b"ctorch._utils\n_rebuild_tensor_v2\n}Vnote\nK\x01sb.",
        pytest.param(b"}N" + b"\x85" * 10**6 + b"Ns.", id="deep_key"),
        b"\x96" + struct.pack("<Q", 2**40) + b".",
        b"\x8e" + struct.pack("<Q", 2**40) + b".",
    ],
)
def test_weights_only_neither_calls_nor_allocates_on_the_files_say(pickled, capsys):
    with pytest.raises(pickle.UnpicklingError):
        load(repacked(saved(eg, 0), lambda _: pickled))
    assert capsys.readouterr().out == ""


def test_foreign_files_are_named():
    other_zip = io.BytesIO()
    with zipfile.ZipFile(other_zip, "w") as archive:
        archive.writestr("notes.txt", "")
    for data, message in [
        (b"", "empty"),
        (b"<!DOCTYPE html>", "not a checkpoint.*DOCTYPE"),
        (pickle.dumps([1]), "not a checkpoint"),
        (struct.pack("<Q", 8) + b'{"a":{}}', "safetensors"),
        (other_zip.getvalue(), "no data.pkl"),
        (saved(torch, 1, _use_new_zipfile_serialization=False), "PyTorch 1.5"),
        (repacked(saved(eg, 0), bytes, compression=zipfile.ZIP_DEFLATED), "compressed"),
    ]:
        with pytest.raises(CLEAN_ERRORS, match=message):
            load(data)


def test_big_endian_files_are_swapped():
    data = repacked(saved(eg, eg.tensor([1 + 2j])), lambda _: b"big", "byteorder")
    assert load(repacked(data, lambda _: struct.pack(">ff", 3, 4), "data/0")).tolist() == [3 + 4j]
