"""Which kernel of attention a call chooses, and that each keeps the meaning of every argument."""

import contextlib
import math

import jax
import numpy as np
import pytest
import torch
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from side_by_side import matches_pytorch, sample

import eagergrad as eg
import eagergrad.nn.functional as F
from eagergrad._autograd import variants
from eagergrad._backend import devices, warn_once
from eagergrad._core.signature import signature_of
from eagergrad._core.spec import tensor_type
from eagergrad._core.trace import TraceScope
from eagergrad._ops.nn import blockwise_attention, cudnn_attention
from eagergrad._ops.nn.attention import ATTENTION, BLOCKWISE, CUDNN
from eagergrad.nn.attention import SDPBackend, sdpa_kernel

MATH, FLASH, EFFICIENT = SDPBackend.MATH, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION


def kernel_of(out):
    return out.grad_fn._recipe.backward.op


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blockwise_attention, "_SHORTEST_BLOCK", 4)
    monkeypatch.setattr(blockwise_attention, "_CPU_TILE_WEIGHTS", 1)


@pytest.fixture
def cudnn_chosen(monkeypatch):
    """The CPU passes for a GPU."""

    def forget():
        variants._suited.cache_clear(), variants._is_usable.cache_clear(), variants._first_refusals.clear()

    monkeypatch.setattr(cudnn_attention, "_DEVICE_TYPE", "cpu")
    monkeypatch.setattr(warn_once, "_given", set())
    yield forget()
    forget()


def both_passes(backend, shapes, mask=None, dtype="float64", place=lambda x: x, **options):
    eg.manual_seed(0)
    inputs = [place(sample(eg, *shape, seed=n, dtype=dtype)) for n, shape in enumerate(shapes)]
    with sdpa_kernel(backend):
        out = F.scaled_dot_product_attention(*inputs, mask, **options)
    grads = eg.autograd.grad(out, inputs, place(sample(eg, *out.shape, dtype=dtype, grad=False)))
    return kernel_of(out), [out.detach(), *grads]


def assert_as_reference(variant, shapes, mask=None, tolerance=1e-10, **options):
    kernel, found = both_passes(EFFICIENT if variant is BLOCKWISE else FLASH, shapes, mask, **options)
    reference, expected = both_passes(MATH, shapes, mask, **options)
    assert (kernel, reference) == (variant, ATTENTION)
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.dtype, ours.stride()) == (theirs.dtype, theirs.stride())
        np.testing.assert_allclose(ours.double().numpy(), theirs.double().numpy(), tolerance, tolerance, False)


def allowed(*shape):
    """Its first row allows nothing, and its second nothing in the first blocks."""
    mask = np.random.default_rng(0).random(shape) < 0.7
    mask[..., 0, :] = mask[..., 1, :-1] = False
    return eg.tensor(mask)


def additive(*shape, dtype=eg.float64):
    mask = sample(eg, *shape, grad=False).to(dtype).masked_fill(~allowed(*shape), -math.inf)
    mask[..., 2, :] = eg.finfo(dtype).min
    return mask


WIDE, TALL = [(2, 2, 7, 3), (2, 2, 13, 3), (2, 2, 13, 2)], [(2, 2, 13, 3), (2, 2, 8, 3), (2, 2, 8, 2)]
BLOCKWISE_CASES = {
    "causal with more keys": lambda: {"shapes": WIDE, "is_causal": True, "scale": -0.7},
    "causal with more queries, and a mask": lambda: {"shapes": TALL, "is_causal": True, "mask": allowed(2, 1, 13, 8)},
    "additive mask": lambda: {"shapes": WIDE, "mask": additive(7, 13)},
    "padding mask": lambda: {"shapes": WIDE, "mask": allowed(2, 13)[:, None, None]},
    "groups and dropout": lambda: {
        "shapes": [(2, 4, 7, 3), (2, 2, 9, 3), (1, 1, 9, 2)],
        "enable_gqa": True,
        "dropout_p": 0.4,
    },
    "broadcast batches": lambda: {"shapes": [(7, 3), (2, 9, 3), (3, 1, 9, 2)], "dropout_p": 0.4},
    "bfloat16": lambda: {"shapes": WIDE, "dtype": "bfloat16", "mask": allowed(7, 13), "tolerance": 3e-2},
}


@pytest.mark.parametrize("case", BLOCKWISE_CASES.values(), ids=BLOCKWISE_CASES)
def test_blockwise_attention(case, small_blocks):
    assert_as_reference(BLOCKWISE, **case())


def test_blockwise_dropout_takes_a_mask_drawn_on_the_host(small_blocks):
    x, kept = sample(eg, 2, 7, 3), allowed(2, 7, 7)
    results = []
    for backend in (EFFICIENT, MATH):
        with sdpa_kernel(backend):
            out = ATTENTION(x, x, x, None, None, kept, 0.3, causal=False, grouped=False)
        results.append([out, *eg.autograd.grad(out.square().sum(), x)])
    assert kernel_of(results[0][0]) is BLOCKWISE
    eg.testing.assert_close(*results)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_blockwise_attention_keeps_a_sharded_batch(axis_type, small_blocks):
    rows = NamedSharding(jax.make_mesh((2,), ("rows",), axis_types=(axis_type,)), P("rows"))
    kernel, found = both_passes(EFFICIENT, WIDE, place=lambda x: x.to(rows), is_causal=True)
    assert kernel is BLOCKWISE and all(each.jax().sharding.is_equivalent_to(rows, 4) for each in found)
    for ours, theirs in zip(found, both_passes(MATH, WIDE, is_causal=True)[1], strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-10)


@matches_pytorch
def test_blockwise_attention_under_transforms(torch, small_blocks):
    def loss(x):
        return torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).mul_(2).square().sum()

    x = sample(torch, 2, 9, 3, grad=False, dtype="float32")
    with sdpa_kernel(EFFICIENT):
        yield torch.func.vmap(torch.func.grad(loss))(x)

    @sdpa_kernel(EFFICIENT)
    def gradient(x):
        return torch.autograd.grad(loss(x), x)

    yield (eg.compile(gradient, fullgraph=True) if torch is eg else gradient)(x.requires_grad_())


def test_long_causal_attention_holds_no_matrix_of_weights():
    def both(x):
        x = eg.from_jax(x).requires_grad_()
        return eg.autograd.grad(F.scaled_dot_product_attention(x, x, x, dropout_p=0.1, is_causal=True).sum(), x)[0]

    def traced(x):
        with TraceScope():
            return both(x).jax()

    x = jax.ShapeDtypeStruct((1, 4, 16384, 64), np.float32)
    with jax.enable_x64(True):
        temporary = jax.jit(traced).lower(x).compile().memory_analysis().temp_size_in_bytes
    assert temporary < 8 * 4 * math.prod(x.shape)  # the weights would be 256 times the operand


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_blockwise_attention_lowers_for_accelerators(platform):
    def forward(x):
        return blockwise_attention.attention(x, x, x, None, None, None, None, causal=True, grouped=False)

    x = jax.ShapeDtypeStruct((1, 4, 16384, 64), np.float32)
    with jax.enable_x64(True):
        text = jax.jit(forward).trace(x).lower(lowering_platforms=(platform,)).as_text()
    assert "4096x4096xf32" in text and "256x256" not in text and "xf64" not in text


def signature(query, key=None, value=None, mask=None, dtype=eg.bfloat16, device="cuda", seed=None, causal=False):
    types = [tensor_type(shape, dtype, devices.CPU) for shape in (query, key or query, value or key or query)]
    mask = mask and tensor_type((query[-2], (key or query)[-2]), mask, devices.CPU)
    found = signature_of(ATTENTION, [*types, mask, None, seed, seed and float], {"causal": causal, "grouped": True})
    return found._replace(device=devices.device(device))


USUAL, LONG = (8, 12, 1024, 64), (1, 8, 16384, 64)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (signature(USUAL, causal=True), CUDNN),
        (signature(USUAL, (8, 4, 512, 64), mask=eg.bool, dtype=eg.float16), CUDNN),
        (signature(USUAL, mask=eg.bfloat16), CUDNN),
        (signature(USUAL, mask=eg.float32), None),
        (signature(USUAL, mask=eg.float16, dtype=eg.float16), None),
        (signature((8, 12, 1023, 64), mask=eg.bool), None),
        (signature(USUAL, (8, 12, 512, 64), causal=True), None),
        (signature(USUAL, (1, 12, 1024, 64)), None),
        (signature(USUAL, USUAL, (8, 12, 1024, 32)), None),
        (signature((8, 12, 1024, 60)), None),
        (signature((8, 12, 1024, 512)), None),
        (signature(USUAL[1:]), None),
        (signature(USUAL, dtype=eg.float32), None),
        (signature((1, 8, 1, 64), LONG), None),
        (signature(LONG), CUDNN),
        (signature(LONG, seed=int), BLOCKWISE),
        (signature(LONG, dtype=eg.float32), BLOCKWISE),
        (signature(LONG, device="tpu"), BLOCKWISE),
        (signature(USUAL, device="cpu"), BLOCKWISE),
        (signature((64, 12, 128, 64), device="cpu"), None),
        (signature((64, 8, 1, 64), (64, 8, 16384, 64), device="cpu"), None),
    ],
)
def test_which_calls_choose_which_kernel(call, expected):
    assert (
        next((each for each in ATTENTION.preference.variants if each.pays(call) and each.applies(call)), None)
        is expected
    )


HEADS = [(2, 4, 6, 8), (2, 2, 6, 8), (2, 2, 6, 8)]
CUDNN_CASES = {
    "causal": lambda: {"is_causal": True},
    "scale and boolean mask": lambda: {"scale": 0.2, "mask": allowed(2, 1, 6, 6)},
    "causal with padding on the left": lambda: {"is_causal": True, "mask": eg.arange(6) > 1},
    "additive mask": lambda: {"mask": additive(6, 6, dtype=eg.bfloat16)},
}


@pytest.mark.parametrize("case", CUDNN_CASES.values(), ids=CUDNN_CASES)
def test_the_wrapper_of_cudnn(case, cudnn_chosen, monkeypatch):
    monkeypatch.setattr(cudnn_attention, "_IMPLEMENTATION", "xla")
    assert_as_reference(CUDNN, HEADS, tolerance=3e-2, enable_gqa=True, **{"dtype": "bfloat16", **case()})


def test_without_cudnn_the_next_kernel_is_used(cudnn_chosen):
    x = sample(eg, 1, 1, 4, 8, dtype="bfloat16")
    with pytest.warns(UserWarning, match="refused the cuDNN kernel of scaled_dot_product_attention") as caught:
        assert kernel_of(F.scaled_dot_product_attention(x, x, x)) is ATTENTION
        with sdpa_kernel(FLASH):
            assert kernel_of(F.scaled_dot_product_attention(x, x, x, is_causal=True)) is BLOCKWISE
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("block", "enabled", "at_any_cost"),
    [
        (contextlib.nullcontext, (CUDNN, BLOCKWISE), False),
        (lambda: sdpa_kernel(MATH), (), False),
        (lambda: sdpa_kernel(SDPBackend.CUDNN_ATTENTION), (CUDNN,), True),
        (lambda: sdpa_kernel(FLASH), (CUDNN, BLOCKWISE), True),
        (lambda: sdpa_kernel([MATH, EFFICIENT]), (BLOCKWISE,), False),
        (lambda: sdpa_kernel([MATH, EFFICIENT], set_priority=True), (), False),
        (lambda: sdpa_kernel([FLASH, SDPBackend.CUDNN_ATTENTION], set_priority=True), (BLOCKWISE, CUDNN), True),
        (lambda: eg.backends.cuda.sdp_kernel(enable_cudnn=False), (BLOCKWISE,), False),
    ],
)
def test_blocks_choose_the_kernels(block, enabled, at_any_cost):
    with pytest.raises(KeyError), block():
        assert ATTENTION.preference == (enabled, at_any_cost)
        raise KeyError
    assert ATTENTION.preference == ((CUDNN, BLOCKWISE), False)


@matches_pytorch
def test_blocks_and_switches_share_their_state(torch):
    cuda, attention = torch.backends.cuda, torch.nn.attention

    def switches():
        return [getattr(cuda, f"{name}_sdp_enabled")() for name in ("cudnn", "flash", "math", "mem_efficient")]

    with attention.sdpa_kernel([attention.SDPBackend.MATH, attention.SDPBackend.FLASH_ATTENTION]):
        yield switches()
        cuda.enable_flash_sdp(False), cuda.enable_cudnn_sdp(True)
        yield switches()
    yield switches()
    yield attention.sdpa_kernel(attention.SDPBackend.MATH)(switches)()


@matches_pytorch
def test_a_checkpoint_recomputes_with_the_kernel_that_it_first_used(torch):
    def attend(x):
        with sdpa_kernel(MATH):
            x = torch.nn.functional.scaled_dot_product_attention(x, x, x)
        return torch.nn.functional.scaled_dot_product_attention(x, x, x)

    x = sample(torch, 1, 1, 3, 2)
    with sdpa_kernel(FLASH):
        out = torch.utils.checkpoint.checkpoint(attend, x, use_reentrant=False)
    yield torch.autograd.grad(out.square().sum(), x)
    assert not ATTENTION.preference.at_any_cost


def test_layers_use_the_variants_unless_weights_are_asked_for(monkeypatch):
    used, run = [], BLOCKWISE.run
    monkeypatch.setattr(BLOCKWISE, "run", lambda *arguments: (used.append(1), run(*arguments))[1], raising=False)
    layer, x = eg.nn.TransformerEncoderLayer(8, 4, 8), eg.randn(1024, 1, 8)
    theirs = torch.nn.TransformerEncoderLayer(8, 4, 8).eval()
    theirs.load_state_dict({name: torch.tensor(each.numpy()) for name, each in layer.state_dict().items()})
    padding = np.arange(1024)[None] > 900
    found = layer.eval()(x, src_key_padding_mask=eg.tensor(padding))
    expected = theirs(torch.tensor(x.numpy()), src_key_padding_mask=torch.tensor(padding))
    np.testing.assert_allclose(found.detach().numpy(), expected.detach().numpy(), atol=1e-4)
    assert layer.self_attn(x, x, x)[1].shape == (1, 1024, 1024) and len(used) == 1
