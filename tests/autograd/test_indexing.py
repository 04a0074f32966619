"""Every kind of subscript, read and written."""

import numpy as np
import pytest
from side_by_side import geometry, matches_pytorch, outcome, sample

KEYS = """
-1 | 1, None, ..., ::2 | () | True | None, False | T(1) | T(True) | np.int64(1), np.array([2, 0]) | [] | [1, 0]
:, [[2], [0]], [1, 0] | [1, 0], :, [0, 1] | 0, :, [1] | T([True, False]) | ..., T([False, True]) | 1:, T(1):, [0]
T([[True, False, True], [False, False, True]]) | T([False, True]), [0, 2] | T([1], dtype=torch.int32), None
"""
BAD_KEYS = """
2 | 0, 0, 0, 0 | [2] | :, [-4] | 1.0 | 1.0: | ::-1 | ::0 | T([0.0]) | [0, 1], [0, 1, 2] | T([True]) | 2**63 | {0}
"""

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def keys(text):
    return pytest.mark.parametrize("key", [each.strip() for each in text.strip().replace("\n", "|").split("|")])


def parse(torch, key):
    return eval(f"np.s_[{key}]", {"np": np, "torch": torch, "T": torch.tensor})


@keys(KEYS)
@matches_pytorch
def test_read_and_write(torch, key):
    x, key = sample(torch, 2, 3, 2), parse(torch, key)
    part = x[key]
    yield part, part._is_view(), part.numel() and geometry(part), torch.autograd.grad(part, x, part.detach())
    y, value = x.clone(), sample(torch, *part.shape, seed=1)
    y[key] = value
    yield y, y._version, torch.autograd.grad(y, (x, value), x.detach(), materialize_grads=True)
    y[key] = 0.5
    yield y


@keys(BAD_KEYS)
@matches_pytorch
def test_bad_keys_change_nothing(torch, key):
    x, key = sample(torch, 2, 3, 2, grad=False), parse(torch, key)
    yield outcome(x.__getitem__, key), outcome(x.__setitem__, key, 1), x


@matches_pytorch
def test_assigned_values(torch):
    for dtype in (torch.float32, torch.float16, torch.int8, torch.bool):
        for value in (2.7, 300, -1, True, 1j, 1e39, 2**70, [1], "a", torch.ones(3), torch.ones(1, 1, 2)):
            x = torch.zeros(2, 2, dtype=dtype)
            yield str(dtype), repr(value), outcome(x.__setitem__, 0, value), x


@matches_pytorch
def test_repeated_indices(torch):
    x, values, index = sample(torch, 2), sample(torch, 3), torch.tensor([1, 1, 0])
    summed = x.index_put((index,), values, accumulate=True)
    yield summed, torch.autograd.grad([summed, x[index]], (x, values), [x.detach(), values.detach()])
    y = x[index]
    index.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@matches_pytorch
def test_zero_dim_tensors_and_iteration(torch):
    x = sample(torch, grad=False)
    yield x[...], x[None], x[x < 9], outcome(x.__getitem__, 0), outcome(iter, x), outcome(len, x)
    rows = sample(torch, 3, 2)
    yield list(rows), reversed(rows), rows[0, 0].item() in rows, outcome(rows.__delitem__, 0)
