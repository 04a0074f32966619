import numpy as np
import pytest
from side_by_side import matches_pytorch, sample

VALUES = [
    1.0, [1.0, 2.5], [1e-6, 1.0], [1e9, 1.0], [0.0, -0.0], [np.nan, np.inf, -np.inf, 3.0], [1, -20], [True, False],
    [1 + 2j, -1.5j], [], [[], []], np.arange(40.0) / 3, np.arange(2000), np.arange(1200.0).reshape(10, 10, 12) / 7,
    np.ones((2, 1, 2), np.float16), np.array([3], np.uint8),
]  # fmt: skip


@pytest.mark.parametrize("options", [{}, {"precision": 2, "linewidth": 30}, {"sci_mode": True}, {"profile": "short"}])
@matches_pytorch
def test_values(torch, options):
    torch.set_printoptions(**options)
    try:
        for values in VALUES:
            yield repr(torch.tensor(values))
    finally:
        torch.set_printoptions(profile="default")


@matches_pytorch
def test_notes(torch):
    x = sample(torch, 2, 2, dtype="float32")
    for tensor in (x, x * x, x.t()[0], x.detach().bfloat16(), x.detach().to_sparse(), torch.nn.Parameter(x)):
        yield str(tensor)
    yield f"{x[0, 0]:.2f} {x.sum()} {x[0]} {x.dtype} {x.device!r} {x.shape} {x.layout}"
