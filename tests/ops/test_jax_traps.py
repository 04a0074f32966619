"""Places where JAX's own functions silently differ from PyTorch's, in values and in gradients."""

import jax
import jax.numpy as jnp
import pytest
from side_by_side import matches_pytorch, outcome

import eagergrad as eg
from eagergrad._core.trace import TraceScope


def gradient(torch, function, values):
    x = torch.tensor(values, requires_grad=True)
    return torch.autograd.grad(function(x).sum(), x)[0].tolist()


@matches_pytorch
def test_integers_and_zero_dim_doubles_promote_to_single_precision(torch):
    whole, double = torch.tensor([1, 2]), torch.tensor(0.5, dtype=torch.float64)
    for result in (whole * 1.5, whole / whole, torch.sin(whole), torch.ones(2) + double):
        assert result.dtype == torch.float32
        yield result


@matches_pytorch
def test_narrow_integers_accumulate_in_int64(torch):
    total = torch.tensor([200, 200], dtype=torch.uint8).sum()
    running = torch.tensor([2**31 - 1, 1], dtype=torch.int32).cumsum(0)
    assert (total.dtype, running.dtype) == (torch.int64, torch.int64)
    assert (total.item(), running[1].item()) == (400, 2**31)


@matches_pytorch
def test_mean_of_integers_and_products_of_mixed_precision_are_refused(torch):
    with pytest.raises(RuntimeError, match="floating point"):
        torch.tensor([1, 2]).mean()
    with pytest.raises(RuntimeError, match="same dtype"):
        torch.ones(2, 2) @ torch.ones(2, 2, dtype=torch.float64)


@matches_pytorch
def test_an_index_out_of_range_raises_and_writes_nothing(torch):
    table, beyond = torch.ones(3, 2), torch.tensor([0, 3])
    for phrase, call in (
        ("out of bounds", lambda: table[beyond]),
        ("out of bounds", lambda: table.__setitem__(beyond[1:], 5.0)),
        ("out of range", lambda: torch.nn.functional.embedding(beyond, table)),
        ("out of bounds", lambda: torch.nn.functional.cross_entropy(table.T, beyond)),
    ):
        with pytest.raises(IndexError, match=phrase):
            call()
    assert table.tolist() == [[1, 1]] * 3


@matches_pytorch
def test_integer_division_by_zero_raises(torch):
    whole = torch.tensor([4, 5])
    for call in (lambda: whole // 0, lambda: whole % 0, lambda: whole // torch.tensor([1, 0]), lambda: whole.fmod(0)):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            call()


@matches_pytorch
def test_negative_integer_powers_truncate(torch):
    assert (torch.tensor([3, 1, -1]) ** torch.tensor([-1, -1, -1])).tolist() == [0, 1, -1]


@matches_pytorch
def test_a_number_divided_by_itself_is_one(torch):
    x = torch.full((4,), 41.0)
    for quotient in (x / 41.0, x / torch.tensor(41.0), x / x[:1], x.clone().div_(41)):
        assert quotient.tolist() == [1.0] * 4


@matches_pytorch
def test_a_failed_factorisation_raises(torch):
    with pytest.raises(torch.linalg.LinAlgError, match="not positive-definite"):
        torch.linalg.cholesky(torch.tensor([[1.0, 2.0], [2.0, 1.0]]))
    with pytest.raises(torch.linalg.LinAlgError, match="singular"):
        torch.linalg.inv(torch.ones(2, 2))
    yield torch.linalg.cholesky_ex(torch.tensor([[1.0, 2.0], [2.0, 1.0]])).info


@matches_pytorch
def test_cholesky_reads_only_the_lower_triangle(torch):
    assert torch.linalg.cholesky(torch.tensor([[4.0, 99.0], [2.0, 2.0]])).tolist() == [[2, 0], [1, 1]]


@matches_pytorch
def test_defaults_of_variance_median_and_gelu(torch):
    x = torch.tensor([1.0, 3.0], dtype=torch.float64)
    assert (x.var().item(), x.median().item()) == (2, 1)
    assert torch.nn.functional.gelu(x)[0].item() == pytest.approx(0.8413447460685429, abs=1e-12)


def test_only_compiled_kernels_flush_denormals_to_zero(tier):
    assert ((eg.tensor([eg.finfo(eg.float32).tiny]) / 4).item() == 0) == (tier == "compiled")


@pytest.mark.parametrize(("setting", "is_full"), [("highest", True), ("high", False), ("medium", False)])
def test_products_ask_for_full_precision_unless_told_otherwise(setting, is_full):
    def product(a):
        with TraceScope():
            return (eg.from_jax(a) @ eg.from_jax(a)).jax()

    previous = eg.get_float32_matmul_precision()
    assert previous == "highest"
    eg.set_float32_matmul_precision(setting)
    try:
        program = jax.jit(product).lower(jnp.ones((2, 2))).as_text()
    finally:
        eg.set_float32_matmul_precision(previous)
    assert "dot_general" in program
    assert ("HIGHEST" in program) == is_full


@matches_pytorch
def test_gradients_at_kinks(torch):
    functional = torch.nn.functional
    assert gradient(torch, torch.abs, [0.0, -0.0]) == [0, 0]
    assert gradient(torch, lambda x: x.clamp(-1, 1), [-1.0, 1.0]) == [1, 1]
    assert gradient(torch, lambda x: functional.leaky_relu(x, 0.25), [0.0, 1.0]) == [0.25, 1]
    assert gradient(torch, functional.hardtanh, [-1.0, 1.0]) == [0, 0]
    assert gradient(torch, lambda x: x.max(0).values, [2.0, 2.0]) == [1, 0]


@matches_pytorch
def test_gradients_at_singular_points_are_zero(torch):
    assert gradient(torch, torch.norm, [0.0, 0.0]) == [0, 0]
    assert gradient(torch, torch.std, [3.0, 3.0]) == [0, 0]
    assert gradient(torch, lambda x: torch.atan2(x, x), [0.0, 0.0]) == [0, 0]
    assert gradient(torch, lambda x: x**0.0, [0.0, 0.0]) == [0, 0]


@matches_pytorch
def test_complex_gradients_point_uphill(torch):
    assert gradient(torch, lambda z: z.abs() ** 2, [3 + 4j]) == pytest.approx([6 + 8j])
    assert gradient(torch, lambda z: (z * z.conj()).real, [3 + 4j]) == [6 + 8j]


@matches_pytorch
def test_values_overwritten_through_a_repeated_index_get_the_gradient(torch):
    twice = torch.tensor([1, 1])
    assert gradient(torch, lambda x: torch.zeros(3).index_put((twice,), x), [5.0, 6.0]) == [1, 1]
    assert gradient(torch, lambda x: torch.zeros(3).scatter(0, twice, x), [5.0, 6.0]) == [1, 1]
    assert gradient(torch, lambda x: torch.zeros(3).index_copy(0, twice, x), [5.0, 6.0]) == [1, 1]


@matches_pytorch
def test_an_integer_input_has_no_gradient(torch):
    x, counts = torch.ones(2, requires_grad=True), torch.tensor([2, 3])
    product = x * counts
    assert product.grad_fn.next_functions[1][0] is None
    product.sum().backward()
    assert counts.grad is None
    yield x.grad, outcome(counts.requires_grad_)
