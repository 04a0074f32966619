"""Typed and untyped storages, beside PyTorch."""

import copy
import io

import pytest
from side_by_side import matches_pytorch, outcome

import eagergrad as eg

pytestmark = pytest.mark.filterwarnings("ignore:TypedStorage is deprecated")
KINDS = ["BFloat16", "Bool", "Byte", "Char", "ComplexDouble", "ComplexFloat", "Double", "Float", "Half", "Int", "Long"]


@pytest.mark.parametrize("kind", KINDS)
@matches_pytorch
def test_each_class_makes_and_recognises_its_dtype(torch, kind):
    cls = getattr(torch, f"{kind}Storage")
    storage = cls([1, 0, 1])
    yield repr(cls), cls.dtype, repr(storage), storage.type(), storage.pickle_storage_type(), len(cls(5)), len(cls())
    yield type(storage) is torch.TypedStorage, isinstance(storage, cls), isinstance(storage, torch.ShortStorage)
    yield torch.ones(1, dtype=cls.dtype).storage_type() is cls, cls(wrap_storage=storage.untyped()).tolist()
    yield outcome(cls, 1, 2), outcome(cls, 1, device="cpu")


@matches_pytorch
def test_casts_are_copies(torch):
    storage = torch.FloatStorage([1.5, 0, 3])
    for name in ("bool", "byte", "long", "half", "float", "double", "complex_float", "float8_e5m2"):
        cast = getattr(storage, name)()
        yield cast.dtype, cast.tolist(), cast.data_ptr() == storage.data_ptr()
    yield torch.UntypedStorage([1, 200]).float().tolist(), storage.untyped().type(), storage.cpu().tolist()
    yield copy.deepcopy(storage).tolist()


def test_type_casts_to_a_class_or_its_name():
    storage = eg.FloatStorage([1.5, 3])  # PyTorch's own fails here, with a mismatch of sizes
    assert storage.type(eg.FloatStorage) is storage
    assert storage.type(eg.IntStorage).tolist() == storage.type("torch.LongStorage").tolist() == [1, 3]
    assert outcome(storage.type, "torch.Float") is ValueError


@matches_pytorch
def test_a_tensor_shares_a_typed_storage(torch):
    storage = torch.IntStorage([1, 2, 3])
    tensor = torch.IntTensor(storage)
    storage[0], tensor[2] = 7, 9
    file = io.BytesIO()
    torch.save([storage, tensor], file)
    loaded, loaded_tensor = torch.load(io.BytesIO(file.getvalue()))
    loaded.fill_(4)
    yield storage.tolist(), tensor, loaded_tensor, isinstance(loaded, torch.IntStorage)


@matches_pytorch
def test_buffers_are_copied_in_their_byte_order(torch):
    data = bytearray([1, 2, 3, 4])
    made = [torch.ShortStorage.from_buffer(data, order) for order in ("big", "little", "native")]
    made += [torch.ByteStorage.from_buffer(data, count=2, offset=1), torch.BoolStorage.from_buffer(b"\0\2", "big")]
    made += [torch.UntypedStorage.from_buffer(data, "big", dtype=torch.int16), torch.ByteStorage.from_buffer(b"")]
    data[0] = 9
    yield [each.tolist() for each in made], outcome(torch.ShortStorage.from_buffer, data)
    untyped = torch.UntypedStorage(list(range(8)))
    untyped.byteswap(torch.complex64)
    yield untyped.tolist(), len(untyped.new())


@matches_pytorch
def test_only_a_shared_file_sees_writes(torch, tmp_path):
    path = str(tmp_path / torch.__name__)
    yield outcome(torch.FloatStorage.from_file, path, False, 3)
    shared = torch.FloatStorage.from_file(path, True, 3)
    torch.FloatTensor(shared).copy_(torch.tensor([1.0, 2.0, 3.0]))
    private = torch.from_file(path, size=2)
    private[0] = 5
    yield private, torch.from_file(path, True, 3), shared.filename == path, private.untyped_storage().filename
    yield shared.is_shared(), shared.resizable(), outcome(torch.from_file, path, size=4)


@matches_pytorch
def test_a_meta_storage_has_only_a_size(torch):
    storage = torch.empty(3, device="meta").untyped_storage()
    yield repr(storage), storage.data_ptr(), storage.resize_(20).nbytes(), outcome(storage.cpu)
