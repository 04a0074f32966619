"""`FlopCounterMode`, which Lightning's summary of a model uses."""

import importlib

import pytest
from side_by_side import matches_pytorch, sample

import eagergrad as eg


def counter(torch, **options):
    return importlib.import_module(f"{torch.__name__}.utils.flop_counter").FlopCounterMode(**options)


@matches_pytorch
def test_each_modules_count_in_both_passes(torch):
    nn = torch.nn
    head = nn.Sequential(nn.Flatten(), nn.Linear(50, 3))
    model = nn.Sequential(nn.Conv2d(2, 4, 3, stride=2), nn.ConvTranspose2d(4, 2, 2), head)
    for has_backward in (False, True):
        with counter(torch, display=False) as mode:
            result = model(torch.ones(2, 2, 9, 9))
            if has_backward:
                result.sum().backward()
        yield mode.get_total_flops(), sorted((name, sum(ops.values())) for name, ops in mode.get_flop_counts().items())
    model(torch.ones(2, 2, 9, 9)).sum().backward()
    yield mode.get_total_flops()


@matches_pytorch
def test_products(torch):
    a, b, c = sample(torch, 2, 3, 4), sample(torch, 2, 4, 5, grad=False), sample(torch, 2, 3, 5)
    for product in (
        lambda: a @ b,
        lambda: a @ b[0, :, 0],
        lambda: torch.baddbmm(c, a, b),
        lambda: torch.addmm(c[0], a[0], b[0]),
        lambda: torch.einsum("bij,bjk->ik", a, b),
        lambda: torch.nn.functional.scaled_dot_product_attention(a, a, c),
    ):
        with counter(torch, display=False) as mode:
            product().sum().backward()
        yield mode.get_total_flops()


def test_the_table_is_printed_to_its_depth(capsys):
    with counter(eg, depth=1):
        eg.nn.Sequential(eg.nn.Linear(100, 10))(eg.ones(1, 100))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[0] for row in rows] == ["Module", "Global", "-", "Sequential", "-"]
    assert rows[1] == ["Global", "2,000", "100.00%"]
    with pytest.raises(NotImplementedError, match="custom_mapping"):
        counter(eg, custom_mapping={len: len})
