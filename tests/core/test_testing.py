import math

import numpy as np
from side_by_side import matches_pytorch, outcome


@matches_pytorch
def test_assert_close(torch):
    x, T = torch.tensor([1.0, 2.0]), torch.tensor
    for actual, expected, options in [
        (x, x + 1e-6, {}),
        (x, x + 1e-3, {}),
        (x, x + 1e-3, {"atol": 1e-2, "rtol": 0}),
        (x, x, {"atol": 1}),
        (x, x.double(), {}),
        (x, x.double(), {"check_dtype": False}),
        (x, x[:1], {}),
        (x, x.repeat(2)[::2] * T([1.0, 2.0]), {"check_stride": True}),
        (x, x.to_sparse(), {}),
        (x.to_sparse(), x.to_sparse(), {}),
        (T(math.nan), T(math.nan), {}),
        (T(math.nan), T(math.nan), {"equal_nan": True}),
        (T([1]), T([2]), {}),
        ({"a": [x, 1]}, {"a": (x, 1)}, {}),
        ({"a": x}, {"b": x}, {}),
        (np.ones(2), np.ones(2), {}),
        (1.0, 1 + 1e-12, {}),
        (x, 1.0, {}),
        ("a", "a", {}),
    ]:
        yield outcome(torch.testing.assert_close, actual, expected, **options)


@matches_pytorch
def test_the_report_locates_the_greatest_difference(torch):
    for options in ({}, {"msg": "mine"}, {"msg": lambda text: text.upper()}):
        try:
            torch.testing.assert_close(torch.tensor([1.0, 2.0, 3.0]), torch.tensor([1.0, 4.0, 5.0]), **options)
        except AssertionError as error:
            yield str(error)


@matches_pytorch
def test_make_tensor(torch):
    x = torch.testing.make_tensor(2, 8, dtype=torch.float64, device="cpu", low=2, high=3, noncontiguous=True)
    yield x.shape, x.dtype, x.is_contiguous(), bool(((x >= 2) & (x < 3)).all())
