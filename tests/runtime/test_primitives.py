"""The table of NumPy primitives against XLA, at the values and parameters that the op table seldom reaches."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from eagergrad._runtime.interpreter import jaxprs, primitives
from eagergrad._runtime.interpreter.meter import Unsupported

rng = np.random.default_rng(0)
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, -2.5, -3.0, 1e-4, 9.0, -9.0, 300.0, np.inf, -np.inf, np.nan]
TOLERANCE = {
    "float64": 1e-12,
    "float32": 1e-5,
    "complex64": 1e-5,
    "complex128": 1e-12,
    "float16": 2e-3,
    "bfloat16": 2e-2,
}


def assert_agrees(function, *arrays, atol=1e-30):
    with jax.enable_x64(True), np.errstate(all="ignore"):
        ours = jaxprs.Routine(jaxprs.Graph(jax.make_jaxpr(function)(*arrays)))(*arrays)
        theirs = jax.tree.leaves(jax.jit(function)(*arrays))
    for mine, reference in zip(ours, map(np.asarray, theirs), strict=True):
        assert (mine.shape, mine.dtype) == (reference.shape, reference.dtype)
        if mine.dtype.name in TOLERANCE:
            wide = [each.astype(complex if each.dtype.kind == "c" else float) for each in (mine, reference)]
            np.testing.assert_allclose(*wide, rtol=TOLERANCE[mine.dtype.name], atol=atol)
        else:
            np.testing.assert_array_equal(mine, reference)


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def pairs(values, dtype):
    return [np.array(column).astype(dtype) for column in zip(*itertools.product(values, repeat=2), strict=True)]


UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh digamma erf erf_inv erfc exp exp2 expm1 floor is_finite
    lgamma log log1p logistic neg round rsqrt sign sin sinh sqrt square tan tanh""".split()  # noqa: SIM905


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16"])
def test_functions_of_floats_at_the_edges(dtype):
    for name in set(UNARY) - ({"exp2"} if dtype == "float16" else set()):  # there XLA is several ulps off
        edges = [each for each in EDGES if each or name != "digamma"]  # at its pole, XLA's releases disagree
        assert_agrees(getattr(lax, name), np.array(edges, dtype), atol=1e-6 if name == "lgamma" else 1e-30)
    for name in ("add", "sub", "mul", "div", "rem", "pow", "atan2", "max", "min", "lt", "le", "eq", "ne"):
        assert_agrees(getattr(lax, name), *pairs(EDGES, dtype))


@pytest.mark.parametrize(("name", "limit"), [("erf", 5), ("erfc", 9), ("erf_inv", 1 - 2**-24)])
def test_fitted_formulas_over_their_range(name, limit):
    assert_agrees(getattr(lax, name), np.linspace(-limit, limit, 100_001, dtype=np.float32))


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint8", "uint64"])
def test_integer_arithmetic_at_the_edges(dtype):
    limits = np.iinfo(dtype)
    values = np.array([0, 1, 2, 7, 64, limits.max, limits.min, *([-1, -7] if limits.min else [])], dtype)
    for name in ("div", "rem", "mul", "sub", "shift_left", "shift_right_arithmetic", "shift_right_logical"):
        assert_agrees(getattr(lax, name), *pairs(values, dtype))
    assert_agrees(lambda x: x.astype(dtype), np.array([*EDGES, 1e10, -1e10, 1e30, -1e30], np.float32))


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int8", "bool", "complex64", "complex128"])
def test_selecting_from_many_elements(dtype):
    a, b = (np.resize(EDGES if "float" in dtype else [0, 1, 5], (40, 50)).astype(jnp.dtype(dtype)) for _ in range(2))
    mask = rng.random((40, 50)) < 0.5
    assert_agrees(lambda m, x, y: (jnp.where(m, x, y[::-1]), jnp.where(m, x, 0), jnp.where(m, 1, y)), mask, a, b)


def test_long_sums_keep_their_precision_along_every_axis():
    x = np.full((300_000, 2), 0.1, np.float32)
    for function in (lambda x: x.sum(0), lambda x: x.T.sum(1), lambda x: x.cumsum(0)[-1], lambda x: x[:, :1].sum()):
        (total,) = jaxprs.Routine(jaxprs.Graph(jax.make_jaxpr(function)(x)))(x)
        np.testing.assert_allclose(total, 30_000, rtol=1e-6)


@pytest.mark.parametrize("mode", ["clip", "fill"])
def test_gathers_and_scatters_with_indices_out_of_range(mode):
    x, rows, columns = normal(5, 4, 3), np.array([[0, 4], [9, -7]]), np.array([3, 1])

    def both(x, rows, columns):
        places = x.at[rows, :, columns]
        picked = places.get(mode=mode, fill_value=7 if mode == "fill" else None)
        return picked, places.add(picked, mode=mode), places.max(picked, mode=mode), x.at[:, rows[0]].set(2, mode=mode)

    assert_agrees(both, x, rows, columns)
    assert_agrees(jax.vmap(lambda row, at: lax.dynamic_slice_in_dim(row, at, 2)), x, np.array([0, 1, 2, 3, 9]))
    assert_agrees(jax.grad(lambda x, at: jnp.take_along_axis(x, at, 1).sum()), x, rng.integers(4, size=(5, 2, 3)))


@pytest.mark.parametrize(
    ("images", "channels", "options"),
    [
        (2, 4, {}),
        (2, 4, {"lhs_dilation": (2, 1), "rhs_dilation": (1, 2)}),
        (2, 8, {"feature_group_count": 2}),
        (4, 4, {"batch_group_count": 2}),
    ],
)
def test_convolutions(images, channels, options):
    convolve = functools.partial(lax.conv_general_dilated, window_strides=(2, 1), padding=[(1, 2), (-1, 1)], **options)
    assert_agrees(convolve, normal(images, channels, 7, 8), normal(6, 4, 3, 2), atol=1e-5)


def test_windows_padding_and_sorts():
    x = np.resize(np.array(EDGES, np.float32), (5, 7))
    assert_agrees(
        lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 3), (2, 1), "SAME", (1, 1), (2, 1)), normal(5, 7)
    )
    assert_agrees(lambda x: lax.pad(x, np.float32(3), [(-1, 2, 1), (2, -3, 0)]), x)
    assert_agrees(lambda x: (jnp.argsort(x, 1), jnp.sort(x, 0), lax.top_k(x, 3), x.argmax(0), lax.cummax(x, 1)), x)


def test_loops_and_branches():
    def function(x, n):
        total, rows = lax.scan(lambda total, row: (total + row, total * 2), x[0], x, reverse=True)
        return total, rows, lax.fori_loop(0, n, lambda i, y: y + i, x), lax.switch(n, [jnp.sin, jnp.cos], x)

    assert_agrees(function, normal(4, 3), np.int32(3), atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 5), (40, 40), (0, 2, 2)], ids=str)
def test_factorisations_choose_the_same_signs_and_pivots(shape, dtype):
    def factor(a):
        square = a @ a.conj().mT + jnp.diag(jnp.arange(1, shape[-2] + 1, dtype=a.real.dtype))  # no equal eigenvalues
        found = [lax.linalg.lu(a), lax.linalg.eigh(square), lax.linalg.cholesky(square), lax.linalg.cholesky(-square)]
        for flag in (False, True):
            found += lax.linalg.qr(a, full_matrices=flag), lax.linalg.svd(a, full_matrices=flag)
            flags = dict.fromkeys(("left_side", "lower", "transpose_a", "conjugate_a"), flag)
            found.append(lax.linalg.triangular_solve(square, square, **flags))
        return jax.tree.map(lambda x: jnp.where(jnp.isnan(x), 99, x), found)

    a = normal(*shape) + 1j * normal(*shape) if "complex" in dtype else normal(*shape)
    assert_agrees(factor, a.astype(dtype) / 4, atol=1e-9 if "complex" in dtype else 1e-3)


def test_what_the_table_lacks_is_refused_before_it_runs():
    with pytest.raises(Unsupported, match="eig"):
        jaxprs.Routine(jaxprs.Graph(jax.make_jaxpr(lax.linalg.eig)(np.eye(2, dtype=np.float32))))
    with pytest.raises(Unsupported, match="rounding"):
        primitives.bind("add", {"rounding": "up"}, np.dtype("float32"))
