"""Constructors, casts, conversions to Python, `Size` and subclasses."""

import copy
import itertools
import warnings

import numpy as np
import pytest
import torch as pytorch
from side_by_side import geometry, matches_pytorch, node_name, outcome, sample

import eagergrad as eg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KINDS = ["BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short"]


@matches_pytorch
def test_tensor_constructor(torch):
    Tensor, x = torch.Tensor, sample(torch, 2)
    yield Tensor(), Tensor([1, 2]), Tensor((2, 3)), Tensor(np.ones(2)), Tensor(x), node_name(Tensor(x))
    yield Tensor(2, 3).shape, Tensor(x.shape).shape, Tensor(size=(4,)).shape, Tensor(np.int64(2)).shape
    yield outcome(Tensor, 2.0), outcome(Tensor, True), outcome(Tensor, "a")
    yield x.new(), x.new([1]), x.new(2, 1).shape, x.new(x.storage()), outcome(x.new, x.long())
    yield x.new_zeros(2), x.new_ones((1,), dtype=torch.int8), x.new_full((2,), 3), x.new_tensor([1]), x.new_empty(0)


@pytest.mark.parametrize("kind", KINDS)
@matches_pytorch
def test_legacy_types(torch, kind):
    cls, x = getattr(torch, f"{kind}Tensor"), torch.ones(2)
    made = cls([2, 0])
    yield repr(cls), cls.dtype, cls.is_cuda, made, cls(2, 3).shape, made.type(), torch.typename(made)
    yield isinstance(made, cls), isinstance(x, cls), outcome(cls, x)
    yield x.type(cls), x.type(made.type()), x.type(made.dtype), made.type(torch.Tensor), x.type_as(made)


@matches_pytorch
def test_type_names_and_the_default_type(torch):
    x = torch.ones(2)
    yield x.to_sparse().type(), x.cfloat().type(), outcome(x.type, "torch.Nothing"), x.type(torch.float32) is x
    yield torch.typename(3), torch.typename(np.ones(1)), torch.typename(copy.copy)
    torch.set_default_tensor_type(torch.DoubleTensor)
    try:
        yield torch.Tensor([1]), torch.tensor(1.0), torch.ones(1, dtype=torch.int64) / 2
    finally:
        torch.set_default_dtype(torch.float32)


@matches_pytorch
def test_casts_and_copies(torch):
    x = sample(torch, 2, 3).t()
    yield x.to(torch.float64) is x, x.to("cpu", copy=True) is x, x.contiguous() is x, x.dim_order()
    for result in (x.float(), x.long(), x.bool(), x.clone(), x.contiguous(), x.to(torch.ones(1).half()), x.resize(6)):
        yield result, geometry(result)
    yield [outcome(x.detach().byte().fill_, value) for value in (300, -1, 1j, x)]


@matches_pytorch
def test_some_warnings_come_once_unless_asked_for(torch):
    def warnings_of(call):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            call()
        return [str(each.message)[:30] for each in caught]

    x = sample(torch, 1, 1, 1)
    for call in (lambda: (x * 1j).double(), lambda: float(x), lambda: x.T, lambda: x.backward(create_graph=True)):
        call()
        yield warnings_of(call), torch.is_warn_always_enabled()
        torch.set_warn_always(True)
        try:
            yield warnings_of(call)
        finally:
            torch.set_warn_always(False)


def test_dlpack_exports_a_copy():
    x = eg.tensor([[1, 2], [3, 2**40]])
    assert np.from_dlpack(x.t()).tolist() == [[1, 3], [2, 2**40]]
    pytorch.from_dlpack(x).zero_()
    assert x.tolist() == [[1, 2], [3, 2**40]]
    with pytest.raises(BufferError, match="require gradient"):
        np.from_dlpack(sample(eg, 2))


@matches_pytorch
def test_arithmetic_promotes_as_result_type_says(torch):
    vectors = [torch.ones(1, dtype=dtype) for dtype in (torch.bool, torch.uint8, torch.float16)]
    for a, b in itertools.product(vectors, [2, 2.5, torch.tensor(2.5, dtype=torch.float64), torch.tensor([-1]).char()]):
        yield a * b, a / b, torch.result_type(a, b), outcome(a.clone().mul_, b)


@matches_pytorch
def test_conversions_to_python(torch):
    values = [torch.tensor(each) for each in (2.5, [3], True, 2 + 0j, 1j, [1, 2], [])]
    for convert in (bool, int, float, complex, torch.Tensor.item, torch.Tensor.__index__, torch.Tensor.tolist):
        yield [outcome(convert, value) for value in values]
    z = sample(torch, 2, dtype="complex128")
    yield outcome(z.numpy), outcome(z.detach().conj().numpy), z.conj().numpy(force=True).tolist()


@matches_pytorch
def test_size(torch):
    size = torch.ones(2, 3).shape
    yield [repr(each) for each in (size, size[1:], size + (4,), (4,) + size, size * 2)]  # noqa: RUF005
    yield size == (2, 3), size.numel(), hash(size) == hash((2, 3)), outcome(torch.Size, [1.5]), copy.deepcopy(size)


@matches_pytorch
def test_the_methods_of_a_subclass_keep_its_class(torch):
    class Tagged(torch.Tensor):
        def doubled(self):
            return super().mul(2)

    leaf = sample(torch, 2, 2)
    x = leaf.as_subclass(Tagged)
    results = x + 1, leaf * x, x[0], x.T, x.max(0).values, x.doubled(), x.data, Tagged([1])
    yield [type(each).__name__ for each in results], repr(Tagged([1])), isinstance(x, torch.Tensor), len({x, x})
    x.doubled().sum().backward()
    yield leaf.grad, type(leaf).__name__, type(torch.nn.Parameter(leaf) * 2).__name__
