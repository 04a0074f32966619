"""Autocast, against PyTorch on the CPU."""

import threading

import pytest
from side_by_side import matches_pytorch, outcome, sample
from twin_modules import gradients, seeded

import eagergrad as eg
from eagergrad._ops.autocast import policies

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def single(torch, *shape, seed=0):
    return sample(torch, *shape, seed=seed, dtype="float32")


@pytest.mark.parametrize("name", ["bfloat16", "float16"])
@matches_pytorch
def test_a_training_step(torch, name):
    nn = torch.nn
    model = seeded(torch, nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.GELU(), nn.Linear(4, 3)), "float32")
    with torch.autocast("cpu", getattr(torch, name)):
        logits = model(single(torch, 5, 4))
        loss = nn.functional.cross_entropy(logits, torch.tensor([0, 1, 2, 1, 0]))
    loss.backward()
    yield logits, loss.dtype, [(each.grad.dtype, each.grad.to(logits.dtype)) for each in model.parameters()]


@matches_pytorch
def test_the_dtype_of_each_kind_of_op(torch):
    F, x = torch.nn.functional, torch.eye(2)
    half, image, labels = x.bfloat16(), x.bfloat16()[None, None], torch.tensor([0, 1])
    with torch.autocast("cpu"):
        results = {
            "matmul": x @ half,
            "double": x.double() @ x.double(),
            "integer": labels[None] @ labels,
            "out": torch.mm(x, x, out=torch.empty(2, 2)),
            "in place": x.clone().addmm_(x, x),
            "addmm": torch.addmm(x, x, half),
            "addmv": torch.addmv(x[0], x, x[0]),
            "baddbmm": torch.baddbmm(x, x[None], x[None]),
            "einsum": torch.einsum("ij,jk", x, half),
            "einsum without a sum": torch.einsum("ij,ij->ij", x, x),
            "convolution": F.conv2d(image, x[None, None]),
            "attention": F.scaled_dot_product_attention(image, x[None, None], image, x),
            "prelu": F.prelu(half, x[0]),
            "add": half + x,
            "softmax": half.softmax(0),
            "cat": torch.cat([half, x]),
            "index_copy": half.index_copy(0, labels, x),
            "prod": half.prod(),
            "inverse": torch.linalg.inv(half),
            "fft": torch.fft.rfft(half),
            "mse": F.mse_loss(half, half),
            "l1": F.l1_loss(half, target=half),
            "kl": F.kl_div(half, half),
            "soft targets": F.cross_entropy(half, half),
            "bce": F.binary_cross_entropy(half, x),
            "pool2d": F.avg_pool2d(image, 2),
            "pool3d": F.avg_pool3d(image, 1),
            "reflect": F.pad(image, (1, 1, 1, 1), "reflect"),
            "rnn": torch.nn.RNN(2, 2)(half)[0],
            "gru": torch.nn.GRU(2, 2)(x)[0],
            "lstm cell": torch.nn.LSTMCell(2, 2)(x)[0],
        }
    for name, result in results.items():
        yield name, result.dtype


@pytest.mark.parametrize("need_weights", [True, False])
@matches_pytorch
def test_attention_with_a_mask(torch, need_weights):
    layer, x = seeded(torch, torch.nn.MultiheadAttention(4, 2), "float32"), single(torch, 3, 2, 4) / 4
    with torch.autocast("cpu"):
        yield layer(x, x, x, need_weights=need_weights, attn_mask=torch.ones(3, 3, dtype=torch.bool).triu(1))


@matches_pytorch
def test_regions_nest_and_are_restored(torch):
    x = torch.eye(2)

    def seen():
        return (x @ x).dtype, torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")

    with torch.autocast("cpu", torch.float16):
        with torch.autocast("cpu", enabled=False):
            yield seen()
            with torch.autocast("cpu"):
                yield seen()
        with torch.autocast("cuda", enabled=False):
            yield seen(), torch.is_autocast_enabled()
        elsewhere = []
        thread = threading.Thread(target=lambda: elsewhere.append(seen()))
        thread.start()
        thread.join()
        yield elsewhere
    yield torch.autocast("cpu")(seen)(), torch.cpu.amp.autocast()(seen)()
    with pytest.raises(ZeroDivisionError), torch.autocast("cpu"):
        yield 1 / 0
    yield seen()
    with pytest.warns(UserWarning, match="Disabling autocast"), torch.autocast("cpu", torch.float64):
        yield seen()
    with pytest.warns(UserWarning, match="CUDA is not available"), torch.cuda.amp.autocast():
        yield seen()
    yield outcome(torch.autocast, "abacus"), outcome(torch.autocast, torch.device("cpu"))


@pytest.mark.parametrize("cast", [False, True])
@matches_pytorch
def test_custom_functions(torch, cast):
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cpu", cast_inputs=torch.float32 if cast else None)
        def forward(ctx, x):
            ctx.save_for_backward(x)
            seen.append((x.dtype, torch.is_autocast_enabled("cpu")))
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            (x,) = ctx.saved_tensors
            seen.append(torch.is_autocast_enabled("cpu"))
            return (grad @ x.T + x.T @ grad).bfloat16()

    x = sample(torch, 2, 2, dtype="bfloat16")
    with torch.autocast("cpu"):
        y = Square.apply(x)
    yield y.dtype, gradients(torch, [y], [x]), seen


@pytest.mark.parametrize("reentrant", [False, True])
@matches_pytorch
def test_a_checkpoint_recomputes_under_autocast(torch, reentrant):
    x, seen = single(torch, 2, 2), []

    def block(x):
        seen.append(torch.is_autocast_enabled("cpu"))
        return (x @ x).tanh()

    with torch.autocast("cpu"):
        y = torch.utils.checkpoint.checkpoint(block, x, use_reentrant=reentrant)
    y.sum().backward()
    yield y, x.grad.bfloat16(), seen


def test_forward_mode_sees_the_casts():
    forward_ad, x = eg.autograd.forward_ad, eg.eye(2)
    with eg.autocast("cpu"), forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(forward_ad.make_dual(x, 3 * x) @ x).tangent
    assert (tangent.dtype, tangent.tolist()) == (eg.bfloat16, [[3, 0], [0, 3]])


def test_a_compiled_function_is_compiled_once_for_each_region(compilations):
    square = eg.compile(lambda x: x @ x, fullgraph=True)

    def dtypes():
        found = [square(eg.eye(2)).dtype]
        for dtype in (eg.bfloat16, eg.float16):
            with eg.autocast("cpu", dtype):
                found.append(square(eg.eye(2)).dtype)
        return found

    with compilations() as first:
        assert dtypes() == [eg.float32, eg.bfloat16, eg.float16]
    with compilations() as later:
        assert dtypes() == [eg.float32, eg.bfloat16, eg.float16]
    assert len(first) >= 3 and not later


def test_the_table_for_accelerators(monkeypatch):
    monkeypatch.setattr(policies, "CPU", policies.ACCELERATOR)
    F, x = eg.nn.functional, eg.eye(2)
    half = x.bfloat16()
    with eg.autocast("cpu"):
        assert {each.dtype for each in (half.softmax(0), half.sum(), half**2, F.layer_norm(half, [2]))} == {eg.float32}
        assert {each.dtype for each in (eg.addmv(x[0], x, x[0]), eg.nn.GRU(2, 2)(x)[0])} == {eg.bfloat16}
        assert F.bilinear(half, half, x[None]).dtype is eg.float32
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            F.binary_cross_entropy(half, x)
