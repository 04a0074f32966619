"""Tensors from data, sizes and ranges."""

import array

import numpy as np
import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


@matches_pytorch
def test_the_dtype_follows_the_data(torch):
    for data in (True, 2, 2.5, 1j, [], [[]], [1, 2.5], range(3), np.float64(2), np.arange(2, dtype=np.int16)):
        yield torch.tensor(data)
    yield torch.tensor([np.float32(1), 2]), torch.tensor([torch.tensor(1), torch.tensor(2.5)])
    yield torch.tensor([1.9, -1.9], dtype=torch.int32), torch.tensor([0, 2], dtype=torch.bool)


@matches_pytorch
def test_bad_data_is_refused(torch):
    for data in ("text", None, [[1], [1, 2]], {1: 2}, np.array(["a"]), [torch.ones(2), torch.ones(2)]):
        yield outcome(torch.tensor, data)
    yield outcome(torch.tensor, [1], requires_grad=True), outcome(torch.tensor, [300], dtype=torch.int8)


@matches_pytorch
def test_as_tensor_and_asarray_copy_only_if_they_must(torch):
    x = sample(torch, 2, grad=False)
    assert torch.as_tensor(x) is x
    assert torch.asarray(x, copy=False) is x
    torch.asarray(x, copy=True).zero_()
    yield x, outcome(torch.asarray, x, dtype=torch.float32, copy=False), outcome(torch.asarray, [1], copy=False)
    yield torch.as_tensor(sample(torch, 2), dtype=torch.float32), torch.asarray([1.0], requires_grad=True)
    yield torch.asarray(array.array("h", [1, 2]), dtype=torch.int16)


@matches_pytorch
def test_frombuffer_checks_its_window(torch):
    raw = bytearray(range(6))
    for window in ({}, {"count": 1, "offset": 2}, {"offset": 1}, {"offset": 6}, {"count": 4}, {"count": 0}):
        yield outcome(torch.frombuffer, raw, dtype=torch.int16, **window)
    yield outcome(torch.frombuffer, [1], dtype=torch.int16)


@matches_pytorch
def test_sizes_are_given_in_any_of_three_ways(torch):
    yield torch.zeros(2, 3), torch.zeros([2, 3]), torch.zeros(size=(2, 3)), torch.zeros(torch.tensor(2), np.int64(3))
    yield outcome(torch.zeros), outcome(torch.zeros, -1), outcome(torch.zeros, 2.0), outcome(torch.zeros, 2, colour=1)


@matches_pytorch
def test_factories_follow_the_default_dtype(torch):
    torch.set_default_dtype(torch.float64)
    try:
        yield torch.ones(1), torch.tensor([1.5, 1j]), torch.arange(2.0), torch.full((1,), 2.0), torch.tensor([1]) / 2
        yield torch.rand(1).dtype
    finally:
        torch.set_default_dtype(torch.float32)


@matches_pytorch
def test_ranges_count_their_steps_as_pytorch_does(torch):
    for bounds in ((0, 1, 0.1), (1, 1.3, 0.1), (3, 3), (2**53, 2**53 + 3), (0, -1), (0, float("inf"))):
        yield outcome(torch.arange, *bounds)
    yield (
        torch.arange(0.5, 3.2, dtype=torch.int64),
        torch.linspace(0, 10, 4, dtype=torch.int32),
        torch.linspace(0, 1, 0),
    )


@matches_pytorch
def test_a_new_tensor_is_a_leaf_in_the_format_asked_for(torch):
    like = torch.zeros_like(sample(torch, 2) * 2, requires_grad=True)
    image = torch.empty(2, 3, 4, 5, memory_format=torch.channels_last)
    yield like.is_leaf, like._version, image.stride(), torch.rand_like(image).stride()
    yield torch.empty_strided((2, 3), (1, 2)).stride(), torch.empty_permuted((2, 3, 4), (2, 0, 1)).stride()


@pytest.mark.parametrize("make", [lambda n: eg.full((2,), n / 2), eg.arange, lambda n: eg.randint(n, (2,))])
def test_a_new_value_compiles_nothing(make, compilations):
    make(3)
    with compilations() as seen:
        make(4)
    assert not seen


@matches_pytorch
def test_a_sparse_model_gives_a_sparse_tensor(torch):
    sparse = torch.eye(2).to_sparse()
    yield (
        torch.zeros_like(sparse),
        torch.zeros_like(sparse, dtype=torch.int64),
        torch.ones_like(sparse, layout=torch.strided),
    )
    yield outcome(torch.ones_like, sparse)
