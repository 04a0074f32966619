"""The format before PyTorch 1.6."""

import argparse
import collections
import gzip
import io
import pickle
import struct

import pytest
import torch

import eagergrad as eg

DIRECTIONS = pytest.mark.parametrize(
    ("writer", "reader"), [(eg, torch), (torch, eg), (eg, eg)], ids=["to_pytorch", "from_pytorch", "own"]
)


def saved(T, *objects, **options):
    file = io.BytesIO()
    for obj in objects:
        T.save(obj, file, _use_new_zipfile_serialization=False, **options)
    file.seek(0)
    return file


def described(tensor):
    return type(tensor).__name__, str(tensor.dtype), tensor.stride(), tensor.requires_grad, tensor.tolist()


@DIRECTIONS
def test_tensors_keep_dtype_geometry_and_sharing(writer, reader):
    def tensors(T):
        grid = T.arange(6.0).view(2, 3)
        dtypes = (T.bool, T.uint8, T.int64, T.float16, T.bfloat16, T.float64, T.complex64)
        others = [T.empty(0, 2), T.nn.Parameter(T.ones(2)), *(T.tensor([0, 1, 5], dtype=each) for each in dtypes)]
        return [grid.t(), grid[1], *others]

    loaded = reader.load(saved(writer, tensors(writer)))
    assert list(map(described, loaded)) == list(map(described, tensors(reader)))
    loaded[1].zero_()
    assert loaded[0].tolist() == [[0, 0], [1, 0], [2, 0]]


@DIRECTIONS
def test_whole_models(writer, reader):
    model = writer.nn.Sequential(writer.nn.Linear(2, 1), writer.nn.ReLU())
    trusted = reader.load(saved(writer, model), weights_only=False)
    assert (type(trusted[0]), trusted[0].weight.tolist()) == (reader.nn.Linear, model[0].weight.tolist())


@DIRECTIONS
def test_checkpoints_follow_each_other_in_one_file(writer, reader):
    file = saved(writer, writer.ones(2), writer.arange(3))
    assert [reader.load(file).tolist(), reader.load(file).tolist(), file.read()] == [[1, 1], [0, 1, 2], b""]


@pytest.mark.parametrize("protocol", [1, 3, 4, 5])
@pytest.mark.parametrize("writer", [eg, torch])
def test_other_pickle_protocols(writer, protocol):
    file = saved(writer, {"x": writer.tensor([3], dtype=writer.uint16), "y": writer.ones(1)}, pickle_protocol=protocol)
    assert {key: each.tolist() for key, each in eg.load(file).items()} == {"x": [3], "y": [1]}


def test_a_gzip_file_and_map_location():
    data = gzip.compress(saved(eg, eg.ones(2)).read().replace(b"\x03\x00\x00\x00cpu", b"\x07\x00\x00\x00cuda:99"))
    assert eg.load(gzip.GzipFile(fileobj=io.BytesIO(data)), "cpu").tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="map_location"):
        eg.load(gzip.GzipFile(fileobj=io.BytesIO(data)))


def test_other_classes_need_permission():
    data = saved(torch, [argparse.Namespace(), torch.nn.Linear(2, 3)]).read()
    unsafe = eg.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data))
    assert unsafe == ["argparse.Namespace", "torch.nn.modules.linear.Linear"]
    with pytest.raises(pickle.UnpicklingError, match="Unsupported global"):
        eg.load(io.BytesIO(data))
    with eg.serialization.safe_globals([argparse.Namespace, eg.nn.Linear]):
        assert eg.load(io.BytesIO(data))[1].weight.shape == (3, 2)


def python_2_file():
    """Parameters as PyTorch 0.3 pickled them: short strings, a dict made from pairs, and a view of a storage."""

    def text(value):
        return pickle.SHORT_BINSTRING + bytes([len(value)]) + value

    def parameter(name, view, requires_grad):
        storage = b"(" + text(b"storage") + b"ctorch\nFloatStorage\n" + text(b"7") + text(b"cpu") + b"K\x04" + view
        tensor = b"ctorch._utils\n_rebuild_tensor\n(" + storage + b"tQK\x00K\x02\x85K\x01\x85tR"
        return (
            b"]("
            + text(name)
            + b"ctorch.nn.parameter\nParameter\n"
            + tensor
            + b"\x85R"
            + requires_grad
            + b"\x89N\x87be"
        )

    items = parameter(b"head", b"N", pickle.NEWTRUE) + parameter(
        b"tail", text(b"8") + b"K\x02K\x02\x87", pickle.NEWFALSE
    )
    header = saved(eg, "object").read().partition(pickle.dumps("object", 2))[0]
    pickles = b"\x80\x02ccollections\nOrderedDict\n](" + items + b"e\x85R.\x80\x02]" + text(b"7") + b"a."
    return io.BytesIO(header + pickles + struct.pack("<q4f", 4, 1, 2, 3, 4))


@pytest.mark.filterwarnings("ignore:TypedStorage")
@pytest.mark.parametrize("weights_only", [True, False])
def test_a_file_from_python_2(weights_only):
    ours, theirs = eg.load(python_2_file(), weights_only=weights_only), torch.load(python_2_file(), weights_only=False)
    assert type(ours) is collections.OrderedDict and ours["tail"].tolist() == [3, 4]
    assert list(map(described, ours.values())) == list(map(described, theirs.values()))
