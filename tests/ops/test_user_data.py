"""What users really pass: columns, NumPy operands and huge integers."""

import collections
import decimal
import operator

import numpy as np
import pandas as pd
import pytest
from side_by_side import matches_pytorch, outcome

import eagergrad as eg


class Column:
    def __init__(self, *items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


@matches_pytorch
def test_any_sequence_is_data(torch):
    columns = [pd.Series([1, 2], dtype=dtype) for dtype in ("int32", "float64", "bool", "category", "object")]
    columns += [pd.Series([1, 2], index=[1, 0]), pd.Series([], dtype=float), pd.Index([3]), Column(1, 2.5)]
    for column in (*columns, pd.Series([[1, 2], [3, 4]]), [pd.Series([1.0]), Column(2)]):
        yield torch.tensor(column), torch.as_tensor(column, dtype=torch.float32), torch.LongTensor(column)
    yield torch.tensor([decimal.Decimal("0.5")], dtype=torch.float32), torch.tensor([-1], dtype=torch.uint8)


@matches_pytorch
def test_data_that_cannot_be_read_is_refused(torch):
    for data in (pd.DataFrame({"a": [1]}), {0: 1}, [[1], [1, 2]], 2**63, [decimal.Decimal(1)]):
        yield outcome(torch.tensor, data)
    for data in (pd.Series([1, np.nan]), pd.Series([300]), [np.int64(300)], [300], [float("nan")], [None]):
        yield outcome(torch.tensor, data, dtype=torch.uint8)


def test_a_column_is_read_by_position_whatever_its_labels():
    column = pd.Series([2, 0], index=[7, 5])
    assert (eg.tensor(column).tolist(), eg.arange(3)[column].tolist()) == ([2, 0], [2, 0])


@pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")
@matches_pytorch
def test_any_sequence_is_an_index(torch):
    x = torch.arange(9).view(3, 3)
    pairs = [[2, 0], [1, 1]]
    for key in (pd.Series([2, 0]), pd.Series([True, False, True]), Column(2, 0), (..., pd.Index([2, 0]))):
        written = x.clone()
        written[key] = -1
        yield x[key], written
    yield x[collections.deque(pairs)], x[Column(*pairs)], x[list(map(pd.Series, pairs))]


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "imul", "eq"])
@matches_pytorch
def test_an_array_operand_promotes_as_in_numpy(torch, name):
    for dtype, array in ((torch.uint8, np.array(2)), (torch.float32, np.array([2, 3]))):
        x = torch.tensor([200, 3], dtype=dtype)
        yield getattr(operator, name)(x, array), x


@matches_pytorch
def test_products_and_masks_with_arrays(torch):
    yield torch.ones(2, 2) @ np.ones(2), torch.tensor([True, False]) & np.array([True, True])
    yield np.array([1, 3]) / torch.tensor([2.0, 4.0]), torch.tensor([1], dtype=torch.int8) << np.array([9])


def test_an_array_operand_keeps_the_gradient():
    x = eg.ones(2, requires_grad=True)
    product = np.array([2, 3]) * x
    product.sum().backward()
    assert (product.dtype, x.grad.tolist()) == (eg.float64, [2, 3])


@pytest.mark.parametrize("number", [10**19, 2**64, -(2**63) - 1])
@matches_pytorch
def test_integers_past_int64(torch, number):
    x, whole = torch.tensor([1.0, -2.0], requires_grad=True), torch.tensor([1, 2])
    yield outcome(lambda: torch.autograd.grad((x.exp() * number).sum(), x)[0])
    yield [outcome(each, whole, number) for each in (operator.add, operator.truediv, operator.lt)]
    yield outcome(operator.mul, whole > 1, number), outcome(torch.full, (1,), number, dtype=torch.float32)
    written = torch.ones(2)
    yield outcome(written.mul_, number), written, written._version


@matches_pytorch
def test_integers_that_the_result_cannot_hold_are_refused(torch):
    whole = torch.tensor([1, 2], dtype=torch.uint8)
    yield outcome(torch.where, whole > 1, whole, 300), outcome(torch.where, whole > 1, 2**63, whole.long())
    yield outcome(torch.arange, 2**63, 2**63 + 2), outcome(whole.roll, 2**63)
