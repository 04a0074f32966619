"""Where rounding decides the result: long half-precision sums, lone factors, outliers and byte images."""

import numpy as np
import pytest
from side_by_side import matches_pytorch

import eagergrad as eg

COUNT = 4096  # ones stop adding up at 256 in bfloat16, and at 2048 in float16
F = eg.nn.functional
halves = pytest.mark.parametrize("name", ["bfloat16", "float16"])


def first_place():
    return eg.zeros(COUNT, dtype=eg.int64)


# Each adds a vector into the first element of `x`.
SUMS = {
    "index_add": lambda x, terms: x.index_add(0, first_place(), terms),
    "index_add_": lambda x, terms: x.clone().index_add_(0, first_place(), terms),
    "scatter_add": lambda x, terms: x.scatter_add(0, first_place(), terms),
    "scatter_reduce": lambda x, terms: x.scatter_reduce(0, first_place(), terms, "sum"),
    "index_put": lambda x, terms: x.index_put((first_place(),), terms, accumulate=True),
    "put": lambda x, terms: x.put(first_place(), terms, accumulate=True),
}
# Each shows the only element of `x` COUNT times.
COPIES = {
    "subscript": lambda x: x[first_place()],
    "index_select": lambda x: x.index_select(0, first_place()),
    "gather": lambda x: x.gather(0, first_place()),
    "take": lambda x: x.take(first_place()),
    "embedding": lambda x: F.embedding(first_place(), x[None]),
    "repeat": lambda x: x.repeat(COUNT),
    "repeat_interleave": lambda x: x.repeat_interleave(eg.tensor([COUNT])),
    "expand": lambda x: x.expand(COUNT),
    "as_strided": lambda x: x.as_strided((64, 64), (0, 0)),
    "broadcast": lambda x: x + x.new_zeros(COUNT),
    "replicate": lambda x: F.pad(x[None], (0, COUNT - 1), "replicate"),
    "interpolate": lambda x: F.interpolate(x[None, None], COUNT),
    "cummax": lambda x: F.pad(x, (0, COUNT - 1), value=-1.0).cummax(0).values,
    "einsum": lambda x: eg.einsum("i,j->ij", x, x.new_ones(COUNT)),
}


@halves
@pytest.mark.parametrize("add", SUMS.values(), ids=SUMS)
def test_a_scattered_sum_and_its_tangent_keep_growing(add, name):
    x, ones = eg.zeros(2, dtype=getattr(eg, name)), eg.ones(COUNT, dtype=getattr(eg, name))
    for total in add(x, ones), eg.func.jvp(lambda terms: add(x, terms), (ones,), (ones,))[1]:
        assert (total.dtype, total.tolist()) == (x.dtype, [COUNT, 0])


@halves
@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_the_gradient_of_copies_keeps_growing(copy, name):
    x = eg.ones(1, dtype=getattr(eg, name), requires_grad=True)
    copy(x).sum().backward()
    assert (x.grad.dtype, x.grad.item()) == (x.dtype, COUNT)


def test_counts_do_not_overflow():
    count = 2**17
    x = eg.ones(count, dtype=eg.float16, requires_grad=True)
    mean = x.new_zeros(1).scatter_reduce(0, eg.zeros(count, dtype=eg.int64), x, "mean", include_self=False)
    assert mean.item() == 1
    for result in mean, x.amax(), x.max(), x.median():
        (grad,) = eg.autograd.grad(result, x, eg.full_like(result, 1024))
        assert grad.unique().tolist() == [1024 / count]


@matches_pytorch
def test_a_lone_factor_keeps_its_precision(torch):
    for scale in torch.tensor(65536.0), torch.tensor(100_000), torch.tensor([100_000]), torch.tensor(1e5).double():
        x = torch.tensor([0.002, -0.25], dtype=torch.float16, requires_grad=True)
        yield x * scale, (x * 2**15) / scale, x.detach().clone().mul_(scale), (x * 2**15).detach() // scale
        yield torch.autograd.grad(x * scale, x, torch.full_like(x, 0.01))


@halves
@matches_pytorch
def test_a_number_is_rounded_where_equality_matters(torch, name):
    x = torch.tensor([0.1, 0.2], dtype=getattr(torch, name))
    for tenth in 0.1, torch.tensor(0.1):
        yield (x == tenth).tolist(), (x % tenth).tolist(), x.fmod(tenth).tolist()


@matches_pytorch
def test_a_product_is_scaled_before_it_is_rounded(torch):
    a, zeros = torch.full((1, 2, 64), 64.0, dtype=torch.float16), torch.zeros(2, 2, dtype=torch.float16)
    yield torch.baddbmm(zeros, a, a.mT, alpha=1 / 8), torch.addbmm(zeros, a, a.mT, alpha=1 / 8)
    yield torch.addmm(zeros, a[0], a[0].T, alpha=1e-8) * 1000


@pytest.mark.parametrize("name", ["var", "std"])
@pytest.mark.parametrize("place", [0, 777])
@matches_pytorch
def test_an_outlier_does_not_swamp_the_other_deviations(torch, name, place):
    values = np.random.default_rng(0).normal(0, 0.01, 50_000).astype(np.float32)
    values[place] = 1e4
    x = torch.tensor(values, requires_grad=True)
    (grad,) = torch.autograd.grad(getattr(x, name)(), x)
    yield grad[1:20] / grad[20]


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "bilinear", "size": (5, 17)},
        {"mode": "bilinear", "size": (4, 3), "antialias": True},
        {"mode": "bicubic", "size": (13, 7), "align_corners": True},
        {"mode": "bicubic", "scale_factor": (1.05, 1.7)},
        {"mode": "bicubic", "size": (3, 20), "antialias": True},
        {"mode": "lanczos", "size": (4, 6), "antialias": True},
    ],
    ids=str,
)
@matches_pytorch
def test_a_byte_image_is_resized_to_the_same_bytes(torch, options):
    image = torch.tensor(np.random.default_rng(0).integers(0, 256, (2, 3, 9, 11), np.uint8))
    yield torch.nn.functional.interpolate(image, **options)
