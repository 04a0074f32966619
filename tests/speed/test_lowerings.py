"""Kernels that choose among lowerings give PyTorch's results by each of them."""

import numpy as np
import pytest
import torch

import eagergrad as eg
from eagergrad._ops.nn import attention, unrolled
from eagergrad._runtime import heap


def gradients(framework, function, shapes, *, channels_last=False, compiled=False):
    rng = np.random.default_rng(0)
    x, *others = (framework.tensor(rng.standard_normal(shape)) for shape in shapes)
    if channels_last:
        x = x.movedim(1, -1).contiguous().movedim(-1, 1)
    leaves = [each.requires_grad_() for each in (x, *others)]

    def derivatives():
        out = function(framework.nn.functional, *leaves)
        first = framework.autograd.grad(out.sin().sum(), leaves, create_graph=True)
        second = framework.autograd.grad(first[0].square().sum(), leaves)
        return [each.detach() for each in (out, *first, *second)]

    return [each.numpy() for each in (eg.compile(derivatives, fullgraph=True) if compiled else derivatives)()]


def assert_as_pytorch(function, shapes, compiled=False, **options):
    expected = gradients(torch, function, shapes, **options)
    for found, wanted in zip(gradients(eg, function, shapes, compiled=compiled, **options), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-9)


ODD = {"stride": (2, 3), "padding": (2, 0), "dilation": (1, 2)}
CONVOLUTIONS = {
    "odd": ("conv2d", (2, 3, 8, 9), (4, 3, 3, 2), ODD),
    "heavy weights": ("conv2d", (1, 16, 3, 2), (12, 16, 3, 3), {"padding": 1, "stride": 2}),
    "pointwise": ("conv2d", (2, 3, 5, 4), (4, 3, 1, 1), {"stride": 2}),
    "grouped": ("conv2d", (2, 4, 8, 9), (6, 2, 3, 2), {"groups": 2, **ODD}),
    "grouped heavy weights": ("conv1d", (1, 16, 4), (24, 8, 3), {"groups": 2}),
    "depthwise": ("conv2d", (2, 3, 8, 9), (3, 1, 3, 2), {"groups": 3, **ODD}),
    "multiplied": ("conv1d", (3, 7), (6, 1, 3), {"groups": 3, "padding": "same", "dilation": 2}),
    "volume": ("conv3d", (2, 2, 4, 3, 5), (3, 2, 2, 1, 2), {"stride": (1, 2, 3), "padding": 1}),
    "transposed": ("conv_transpose2d", (2, 4, 5, 3), (4, 3, 3, 2), {"groups": 2, "output_padding": 1, **ODD}),
    "transposed depthwise": ("conv_transpose1d", (2, 3, 4), (3, 1, 2), {"groups": 3, "stride": 3}),
}


@pytest.mark.parametrize("is_unrolled", [True, False], ids=["unrolled", "by_xla"])
@pytest.mark.parametrize("name, image, filters, options", CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_convolution(name, image, filters, options, is_unrolled, monkeypatch, start_afresh):
    monkeypatch.setattr(unrolled.Unrolled, "pays", is_unrolled)
    start_afresh()
    assert_as_pytorch(lambda F, x, w: getattr(F, name)(x, w, **options), [image, filters])


def test_a_linear_layer_on_few_rows():
    assert_as_pytorch(lambda F, x, w, b: F.linear(x, w, b) / 100, [(3, 2, 512), (1024, 512), (1024,)])


BLOCKS = {
    "tiled": (4, lambda F, x: F.max_pool2d(x, 2)),
    "overlapping": (4, lambda F, x: F.max_pool2d(x, 3, 2, padding=1, ceil_mode=True)),
    "volume": (5, lambda F, x: F.max_pool3d(x, 2, padding=1)),
}


@pytest.mark.parametrize("ndim, pool", BLOCKS.values(), ids=BLOCKS)
def test_channels_last_norm_and_pooling(ndim, pool):
    shapes = (2, 3, 5, 4, 3)[:ndim], (3,), (3,)
    assert_as_pytorch(lambda F, x, w, b: pool(F, F.batch_norm(x, None, None, w, b, True)), shapes, channels_last=True)


@pytest.mark.parametrize("size", [(2,), (3, 2), (2, 1), (2, 3, 2)], ids=str)
def test_tiled_pooling(size):
    name, shape = f"max_pool{len(size)}d", (2, 3, 7, 6, 5)[: 2 + len(size)]
    assert_as_pytorch(lambda F, x: getattr(F, name)(x, size, ceil_mode=True), [shape])


@pytest.mark.parametrize("causal", [False, True])
def test_attention_whose_weights_are_too_large_to_save(causal, monkeypatch):
    monkeypatch.setattr(attention, "_MOST_SAVED", 10)

    def attend(F, query, key, value, mask=None):
        return F.scaled_dot_product_attention(query, key, value, mask, is_causal=causal, scale=0.7, enable_gqa=True)

    assert_as_pytorch(attend, [(1, 4, 11, 3), (1, 2, 13, 3), (1, 2, 13, 2), (11, 13)][: 4 - causal])


def test_a_compiled_convnet():
    def block(F, x, filters, weight, bias):
        return F.max_pool2d(F.batch_norm(F.conv2d(x, filters), None, None, weight, bias, True).relu(), 2)

    assert_as_pytorch(block, [(2, 4, 7, 6), (3, 4, 3, 3), (3,), (3,)], compiled=True)


@pytest.mark.parametrize("name, value", [("MALLOC_ARENA_MAX", "2"), ("GLIBC_TUNABLES", "glibc.malloc.top_pad=0")])
def test_the_users_own_malloc_settings_are_left_alone(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    assert not heap.retain_freed_memory.__wrapped__()


def test_a_fragmented_heap_is_handed_back_but_not_at_every_chance(monkeypatch):
    if not heap.retain_freed_memory():
        pytest.skip("malloc is not glibc's, or the user has tuned it")

    def released(traffic):
        kept = [np.ones(2**17) for _ in range(128)][::2]
        before = heap._resident_bytes()
        monkeypatch.setattr(heap, "_most_resident", 0)
        heap.bound_retained_memory(traffic)
        return (before - heap._resident_bytes()) / sum(each.nbytes for each in kept)

    monkeypatch.setattr(heap, "_traffic_until_trim", 0)
    assert released(0) > 0.9
    assert released(2**20) < 0.1
