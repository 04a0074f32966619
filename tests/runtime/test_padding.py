"""An accelerator's policy for shapes that keep changing, on a host device that stands in for a GPU."""

import contextlib
import copy
import pickle
import threading
import warnings

import jax
import numpy as np
import pytest
import torch

import eagergrad as eg
from eagergrad._backend import devices
from eagergrad._runtime import cache, executable, options, policy, queue, recompilation, workers
from eagergrad._runtime.padding import families, operand
from eagergrad._runtime.values import PADDED

SIZES = range(9, 14)  # the third is the first to be padded
pytestmark = pytest.mark.usefixtures("gpu")


@pytest.fixture
def gpu(monkeypatch):
    """New pads hold NaN, so that whatever reads one shows."""
    real = devices.available
    monkeypatch.setattr(devices, "available", lambda name: real("cpu")[:1] if name == "cuda" else real(name))
    monkeypatch.setattr(operand, "filler", lambda dtype: np.array(np.nan if dtype.kind == "f" else 1).astype(dtype))
    monkeypatch.setattr(policy, "SMALLEST_BUCKET", 16)
    queue.flush()
    cache.entries.clear()
    yield
    queue.flush()
    cache.entries.clear()
    for cached in (devices._resolve, devices.to_jax):
        cached.cache_clear()


def normal(*shape, framework=eg, seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape)
    return framework.tensor(values, device="cuda" if framework is eg else "cpu")


def is_padded(tensor):
    return bool(tensor._storage.value.flags & PADDED)


def padded(size=12):
    """A tensor of 2 rows that is kept padded, and its values."""
    for each in (*SIZES[:3], size):
        x = normal(2, each)
        y = x * 2
    assert is_padded(y)
    return y, np.array(x.tolist()) * 2


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=1e-9, atol=1e-9)


def _write_a_window(t, x):
    y = x + 1
    y[1:, 2:] *= x[:2, :-2]
    return y


def _fill_a_fixed_buffer(t, x):
    buffer = t.ones(3, 20, dtype=x.dtype, device=x.device)
    buffer[:, 1 : x.shape[1] + 1] = x
    return buffer[:, : x.shape[1] + 1].sum(1)


def _gradient(t, x):
    x.requires_grad_()
    labels = t.arange(x.shape[1], device=x.device) % 3
    return t.autograd.grad(t.nn.functional.cross_entropy((x * x[:, -1:]).T, labels), x)[0]


PROGRAMS = {
    "mean": lambda t, x: x.mean(1) + x.var(),
    "extremes": lambda t, x: (-x.abs()).amax(1) + x.abs().argmin(1),
    "a product over an infinite pad": lambda t, x: (1 / x.nan_to_num(0)) @ x.T,
    "the last column": lambda t, x: x.cumsum(1)[:, -1],
    "joins": lambda t, x: t.cat([x, x[:, :2], x.flip(1)], 1),
    "a merged dim": lambda t, x: x.reshape(-1).cumsum(0),
    "a square": lambda t, x: (x.T @ x).tril().softmax(-1),
    "negative indices": lambda t, x: x[:, -t.arange(x.shape[1], device=x.device)],
    "sort": lambda t, x: x.sort(1, descending=True).values,
    "pad": lambda t, x: t.nn.functional.pad(x, (2, 1), value=7.0),
    "a power, which branches by platform": lambda t, x: x[:, None].expand(-1, 200, -1) ** 2,
    "a write": _write_a_window,
    "a fixed buffer": _fill_a_fixed_buffer,
    "a gradient": _gradient,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_new_size_compiles_nothing_and_gives_pytorchs_result(name, compilations, monkeypatch):
    monkeypatch.setattr(policy, "SMALLEST_BUCKET", 64)
    for size in SIZES[:4]:
        with compilations() as seen:
            assert_close(*(PROGRAMS[name](t, normal(3, size, framework=t)) for t in (eg, torch)))
    assert not seen


@pytest.mark.parametrize("function", [lambda t, x: t.fft.rfft(x).abs(), lambda t, x: x.topk(2).values])
def test_a_kernel_without_a_rule_gets_exact_arrays(function):
    for size in SIZES[:4]:
        assert_close(*(function(t, normal(3, size, framework=t) * 2) for t in (eg, torch)))


def test_random_numbers_do_not_depend_on_padding(monkeypatch):
    def draw():
        eg.cuda.manual_seed(1)
        return [eg.nn.functional.dropout(normal(2, size)).tolist() for size in SIZES[:4]]

    with_padding = draw()
    cache.entries.clear()
    monkeypatch.setattr(policy, "expects_new_shapes", lambda device_type: False)
    assert draw() == with_padding


def generate(t, steps):
    """Attention over a cache that grows by one position a step."""
    weight, state = normal(6, 18, framework=t) / 3, normal(1, 1, 6, framework=t)
    keys, values = normal(1, 2, 2, 3, framework=t), normal(1, 2, 2, 3, framework=t, seed=1)
    for _ in range(steps):
        q, k, v = (each.view(1, 1, 2, 3).transpose(1, 2) for each in (state @ weight).split(6, 2))
        keys, values = t.cat([keys, k], 2), t.cat([values, v], 2)
        state = t.nn.functional.scaled_dot_product_attention(q, keys, values).reshape(1, 1, 6) + state.sin()
        yield state.tolist()


def test_generating_compiles_only_when_the_length_doubles(compilations, monkeypatch):
    monkeypatch.setattr(policy, "COMPILATION", float("inf"))  # nothing is fused
    steps, compiling = generate(eg, 50), []
    for length, expected in enumerate(generate(torch, 50), 3):
        with compilations() as seen:
            np.testing.assert_allclose(next(steps), expected, rtol=1e-6)
        compiling += [length] * bool(seen)
    assert compiling == [3, 4, 5, 17, 18, 33, 34]


def test_padded_calls_fuse(runs, monkeypatch):
    monkeypatch.setattr(policy, "SMALLEST_BUCKET", 64)
    monkeypatch.setattr(policy, "STEP", policy.COMPILED_STEP)  # a sequence soon pays for its compilation
    np.testing.assert_allclose(list(generate(eg, 20)), list(generate(torch, 20)), rtol=1e-9)
    assert runs["fused"] > 10


def test_a_cpu_pads_nothing(compiled):
    assert not any(is_padded(eg.ones(size) * 2) for size in SIZES)


def test_the_sizes_of_a_models_layers_are_not_padded():
    assert not any(is_padded(normal(size) * 2) for size in (64, 96, 128, 192, 256, 768, 2304, 3072))


def test_a_pad_that_would_take_too_much_memory_is_not_made(monkeypatch):
    monkeypatch.setattr(policy, "MOST_BYTES_OF_A_PAD", 8)
    assert not any(is_padded(normal(size) * 2) for size in SIZES[:4])


def test_buckets_waste_little_once_they_are_large():
    assert [families.bucket(size) for size in (2, 16, 17, 1024, 1025, 2048, 2049)] == [
        16,
        16,
        32,
        1024,
        1280,
        2048,
        2560,
    ]


def test_a_size_that_keeps_recurring_is_compiled_exactly():
    x, expected = padded()
    for _ in range(4000):
        y = x * 2
    assert not is_padded(y)
    np.testing.assert_array_equal(y.tolist(), expected * 2)


def _in_trace(x):
    with jax.enable_x64(True):
        return jax.jit(eg.as_jax(lambda one: x * one))(np.float64(1)).tolist()


def _resized(x):
    return x.resize_(3, 12)[:2].tolist()


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.cpu().numpy(),
        lambda x: np.asarray(x.jax()),
        lambda x: x.view(-1)[:].view(2, 12).tolist(),
        lambda x: x.as_strided((2, 12), (12, 1)).view(eg.int32).view(eg.float64).tolist(),
        lambda x: pickle.loads(pickle.dumps(x)).tolist(),
        lambda x: copy.deepcopy(x).tolist(),
        lambda x: eg.compile(lambda x: x + 0)(x).tolist(),
        lambda x: eg.compile(lambda x: x.add_(0))(x).tolist(),
        lambda x: eg.vmap(lambda row: row + 0)(x).tolist(),
        _in_trace,
        _resized,
    ],
)
def test_no_way_to_read_a_tensor_sees_its_pad(read):
    x, expected = padded()
    np.testing.assert_array_equal(read(x), expected)


def test_large_arrays_are_resized_on_the_device(monkeypatch, compilations):
    monkeypatch.setattr(policy, "MOST_BYTES_RESIZED_ON_HOST", 0)
    with compilations() as seen:
        x, expected = padded()
        np.testing.assert_array_equal(x.tolist(), expected)
    assert any("resize" in name for name in seen)


def test_a_write_reaches_views_and_spares_copies():
    for size in SIZES:
        x = normal(2, size) * 2
        view, clone = x[1], x.clone()
        x.add_(1)
        assert is_padded(x) == (size > SIZES[1])
        assert_close(view, normal(2, size, framework=torch)[1] * 2 + 1)
        assert_close(clone, normal(2, size, framework=torch) * 2)


def test_a_growing_window_of_a_large_buffer_is_written_in_place(compilations):
    buffer, expected = eg.zeros(4000, 20, dtype=eg.float64, device="cuda"), torch.zeros(4000, 20, dtype=torch.float64)
    for size in SIZES:
        before = buffer._storage.contents.unsafe_buffer_pointer()
        with compilations() as seen:
            buffer[:2, -size:] += normal(2, size)
        expected[:2, -size:] += normal(2, size, framework=torch)
    assert not seen and buffer._storage.contents.unsafe_buffer_pointer() == before
    assert_close(buffer, expected)


def test_an_index_in_the_pad_is_out_of_range():
    for size in SIZES:
        x, index = normal(size) * 2, eg.tensor([0, size], device="cuda")
        assert x[index - 1].tolist() == [x[-1].item()] * 2
        with pytest.raises(IndexError, match=f"index {size} is out of bounds .* size {size}"):
            x[index].tolist()
        with pytest.raises(IndexError, match=f"index {size} is out of bounds .* size {size}"):
            x.index_put_((index,), eg.zeros((), dtype=x.dtype, device="cuda")).tolist()
        assert_close(x, normal(size, framework=torch) * 2)


def test_an_array_that_jax_code_deletes_later_has_been_read_by_then(monkeypatch):
    monkeypatch.setattr(policy, "MOST_RESIZES_ON_HOST", 0)
    for size in (*SIZES[:4], 16):
        x = normal(size)
        array, y = x.jax(), x * 2
        array.delete()
        assert is_padded(y) == (SIZES[1] < size < 16)
        assert_close(y, normal(size, framework=torch) * 2)


def test_only_shapes_that_are_compiled_warn(monkeypatch):
    monkeypatch.setattr(recompilation, "_has_warned", False)
    monkeypatch.setattr(recompilation, "_MOST_SHAPES", 4)
    with warnings.catch_warnings(action="error"):
        for size in SIZES:
            normal(size).sinh()
    with pytest.warns(UserWarning, match="has been compiled for 4 different shapes"):
        for size in SIZES[:4]:
            eg.fft.fft(normal(size))


def test_a_new_kernel_is_compiled_cheaply_and_fully_once_it_recurs(monkeypatch):
    launches, compile = [], executable._compile

    class Watched:
        def __init__(self, lowered, accepted):
            self.compiled, self.accepted = compile(lowered, accepted), accepted
            self.memory_analysis = self.compiled.memory_analysis

        def __call__(self, *arguments):
            launches.append(self.accepted)
            return self.compiled(*arguments)

    monkeypatch.setattr(executable, "_compile", Watched)
    monkeypatch.setattr(policy, "MOST_LOAD_OF_A_DRAFT", 10)
    x = normal(3)
    assert len({tuple(x.exp().tolist()) for _ in range(12)}) == 1
    assert launches == [dict(options.CHEAP)] * 10 + [{}] * 2


def test_an_option_that_the_device_refuses_is_left_out(monkeypatch):
    monkeypatch.setattr(options, "CHEAP", (("xla_option_of_another_release", 0), *options.CHEAP))
    assert "xla_option_of_another_release" not in options.accepted(options.CHEAP, devices.resolve("cuda"))
    assert_close(normal(3).exp(), normal(3, framework=torch).exp())


def test_new_kernels_compile_side_by_side(monkeypatch):
    both_compiling, compile = threading.Barrier(2), executable._compile

    def meeting(*arguments):
        with contextlib.suppress(threading.BrokenBarrierError):
            both_compiling.wait(120)
        return compile(*arguments)

    monkeypatch.setattr(workers, "_MOST_THREADS", max(workers._MOST_THREADS, 2))
    monkeypatch.setattr(executable, "_compile", meeting)
    assert_close(normal(3).exp().sin(), normal(3, framework=torch).exp().sin())
    assert not both_compiling.broken
