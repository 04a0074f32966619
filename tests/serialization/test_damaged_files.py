import collections
import functools
import io
import pickle
import struct
import tarfile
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
def checkpoint(T, zipped=True):
    base = T.arange(6.0)
    weights = collections.OrderedDict(weight=T.nn.Parameter(base.view(2, 3)), tail=base[4:], mask=T.tensor([True]))
    state = {"model": weights, "half": T.ones(2, dtype=T.bfloat16), "size": T.Size([2]), "epoch": [3, b"a"]}
    return saved(T, state, _use_new_zipfile_serialization=zipped)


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


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("T", [eg, torch])
def test_every_truncation_is_refused(T, zipped):
    for length in range(len(checkpoint(T, zipped))):
        with pytest.raises(CLEAN_ERRORS, match="checkpoint"):
            eg.load(io.BytesIO(checkpoint(T, zipped)[:length]))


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


@EXAMPLES
@given(EDITS)
def test_an_altered_file_of_the_old_format_is_refused_or_gives_readable_tensors(edits):
    try:
        loaded = load(edited(checkpoint(eg, zipped=False), edits))
    except CLEAN_ERRORS:
        return
    contents(loaded)


@EXAMPLES
@given(EDITS)
def test_an_altered_compressed_file_is_refused_or_loads_the_same(edits):
    try:
        loaded = load(edited(repacked(checkpoint(eg), bytes, compression=zipfile.ZIP_DEFLATED), edits))
    except CLEAN_ERRORS:
        return
    assert contents(loaded) == contents(load(checkpoint(eg)))


def test_the_old_format_allocates_only_what_the_file_holds(tmp_path):
    data, path = saved(eg, [eg.ones(7), "note"], _use_new_zipfile_serialization=False), tmp_path / "old.pt"
    for old, new, message in [
        (struct.pack("<q", 7), struct.pack("<q", 2**40), "unexpected EOF"),
        (b"X\x04\0\0\0note", b"\x8e" + struct.pack("<Q", 2**40), "truncated or malformed"),
        (b"K\x07N", HUGE + b"N", "should have 8589934588 bytes, but has 28"),
        (b"M\xe9\x03.", b"M\xea\x03.", "Invalid protocol version.*1002"),
    ]:
        path.write_bytes(data.replace(old, new))
        with pytest.raises(RuntimeError, match=message):
            eg.load(path)


@pytest.mark.parametrize(
    ("version", "message"),
    [(b"11\n", "maximum supported version for reading is 10"), (b"0", "minimum supported"), (b"x", "Couldn't parse")],
)
@pytest.mark.parametrize("T", [eg, torch])
def test_an_unknown_version_is_refused(T, version, message):
    assert T.load(io.BytesIO(repacked(saved(eg, 5), lambda _: b"10\n", "/version"))) == 5
    with pytest.raises(RuntimeError, match=message):
        T.load(io.BytesIO(repacked(saved(eg, 5), lambda _: version, "/version")))


def test_the_limits_on_nesting_are_stated():
    def nested(depth):
        return functools.reduce(lambda inner, _: (inner,), range(depth), None)

    assert load(saved(torch, nested(400))) == nested(400)
    with pytest.raises(pickle.UnpicklingError, match="nested too deeply: the limit is 1000 levels"):
        load(repacked(saved(eg, 0), lambda _: b"N" + b"\x85" * 1001 + b"."))
    with pytest.raises(RecursionError, match=r"nested too deeply to save.* after \d+ levels.*setrecursionlimit"):
        saved(eg, nested(5000))


def test_a_trusted_pickle_with_an_unknown_instruction():
    with pytest.raises(pickle.UnpicklingError, match="invalid load key"):
        eg.load(io.BytesIO(repacked(saved(eg, 0), lambda _: b"\xff")), weights_only=False)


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


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_directory_that_claims_more_than_the_file_has(compression):
    data = bytearray(repacked(saved(eg, eg.ones(7)), bytes, compression=compression))
    struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, 2**32 - 2)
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
    old = saved(eg, "object", _use_new_zipfile_serialization=False)
    with pytest.raises(CLEAN_ERRORS):
        eg.load(io.BytesIO(old.replace(pickle.dumps("object", 2), pickled)))
    assert capsys.readouterr().out == ""


def test_foreign_files_are_named():
    other_zip = io.BytesIO()
    with zipfile.ZipFile(other_zip, "w") as archive:
        archive.writestr("model.pt", "")
    for data, message in [
        (b"", "empty"),
        (b"<!DOCTYPE html>", "not a checkpoint.*DOCTYPE"),
        (pickle.dumps([1]), "not a checkpoint"),
        (struct.pack("<Q", 8) + b'{"a":{}}', "safetensors"),
        (other_zip.getvalue(), "no data.pkl. Unzip it and load model.pt"),
        (tarfile.TarInfo("storages").tobuf(), "tar file"),
        (repacked(saved(eg, 0), bytes, compression=zipfile.ZIP_BZIP2), "compressed with bzip2"),
    ]:
        with pytest.raises(CLEAN_ERRORS, match=message):
            load(data)


def test_big_endian_files_are_swapped():
    data = repacked(saved(eg, eg.tensor([1 + 2j])), lambda _: b"big", "byteorder")
    assert load(repacked(data, lambda _: struct.pack(">ff", 3, 4), "data/0")).tolist() == [3 + 4j]
