import copy
import pickle

import pytest

import eagergrad as eg


def test_deepcopy_is_independent_and_keeps_shared_storages_shared():
    base = eg.arange(4.0)
    twin, part = copy.deepcopy([base, base[1:]])
    part.mul_(2)
    base.add_(1)
    assert (twin.tolist(), base.tolist()) == ([0, 2, 4, 6], [1, 2, 3, 4])


def test_deepcopy_keeps_grad_and_attributes_and_refuses_history():
    x = eg.ones(2, requires_grad=True)
    x.grad, x.note = eg.full((2,), 3.0), ["kept"]
    twin = copy.deepcopy(x)
    assert (twin.requires_grad, twin.grad.tolist(), twin.note) == (True, [3, 3], ["kept"])
    assert twin.note is not x.note
    with pytest.raises(RuntimeError, match="graph leaves"):
        copy.deepcopy(x * 2)


@pytest.mark.parametrize("dtype", [eg.bool, eg.int64, eg.bfloat16, eg.float64, eg.complex64])
def test_pickle_keeps_values_dtype_and_order_of_dims(dtype):
    x = eg.arange(6).view(2, 3).to(dtype).t()
    loaded = pickle.loads(pickle.dumps(x))
    assert (loaded.tolist(), loaded.dtype, loaded.stride()) == (x.tolist(), dtype, (1, 3))


def test_pickle_keeps_sparse_tensors_and_requires_grad():
    loaded = pickle.loads(pickle.dumps(eg.sparse_coo_tensor([[2]], [5.0], (3,), requires_grad=True)))
    assert (loaded.is_sparse, loaded.requires_grad, loaded.to_dense().tolist()) == (True, True, [0, 0, 5])
