"""`as_jax` under JAX's transformations, with 64-bit types off."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import eagergrad as torch
import eagergrad.nn.functional as F
from eagergrad import as_jax, nn
from eagergrad.utils.checkpoint import checkpoint

X = jnp.array([0.5, -1.0, 2.0])


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.clone())
    backward = staticmethod(lambda ctx, g: -g)


def imperative(x):
    x[1:].mul_(2)
    y = x.view(3, 1).expand(3, 2).clone()
    y[:, 0] += Reversed.apply(x).sin()
    return (y.sum(1) * x.detach()).sum() + (x[0] - 0.5).abs()


def on_the_tape(x):
    leaf = torch.from_jax(x).requires_grad_()
    value = imperative(leaf.clone())
    return value.item(), torch.autograd.grad(value, leaf)[0].numpy()


def scanned(f):
    return lambda x: jax.lax.scan(lambda total, row: (total + f(row), None), 0.0, x[None])[0]


def mapped(f):
    return lambda x: jax.vmap(f)(jnp.stack([x, x]))[1]


@pytest.mark.parametrize("inner", [lambda f: f, jax.jit, scanned, mapped, jax.checkpoint])
def test_values_and_gradients_are_the_tapes(inner):
    value, grad = jax.value_and_grad(inner(as_jax(imperative)))(X)
    close(value, on_the_tape(X)[0])
    close(grad, on_the_tape(X)[1])
    assert X.tolist() == [0.5, -1.0, 2.0] and not jax.config.jax_enable_x64


def test_pytrees_and_integers():
    def fn(batch, reduction):
        loss = F.cross_entropy(batch["logits"], batch["labels"], reduction=reduction)
        return loss, {"best": batch["logits"].double().argmax(1), "none": None}

    f = jax.value_and_grad(lambda logits, labels: as_jax(fn)({"logits": logits, "labels": labels}, "sum"), has_aux=True)
    (loss, aux), grad = jax.jit(f)(X[None], np.array([2]))
    assert (aux["best"].dtype, aux["best"].tolist(), aux["none"]) == (jnp.int32, [2], None)
    close(loss, -jax.nn.log_softmax(X)[2])
    close(grad[0], jax.nn.softmax(X) - jnp.array([0, 0, 1]))


def test_complex_gradients_follow_jax():
    z = jnp.array([3 + 4j, 1 - 2j])
    ours, theirs = as_jax(lambda z: (z * z * z.conj()).imag.sum()), lambda z: (z * z * z.conj()).imag.sum()
    close(jax.jit(jax.grad(ours))(z), jax.grad(theirs)(z))
    close(jax.vjp(as_jax(torch.exp), z)[1](z)[0], jax.vjp(jnp.exp, z)[1](z)[0])
    close(jax.jvp(jax.grad(ours), (z,), (z * 1j,))[1], jax.jvp(jax.grad(theirs), (z,), (z * 1j,))[1])


@pytest.mark.parametrize("second", [jax.hessian, lambda f: jax.jit(jax.jacrev(jax.grad(f)))])
def test_second_derivatives_are_the_tapes_too(second):
    f = as_jax(lambda x: (x**3 * x.detach()).sum())
    close(second(lambda x: f(x) ** 2)(X), second(lambda x: (x**3 * jax.lax.stop_gradient(x)).sum() ** 2)(X))


def test_a_second_derivative_through_scan():
    def curvature(cell):
        return jax.grad(jax.grad(lambda w: jax.lax.scan(lambda h, x: (cell(h, x, w), None), 0.0, X)[0]))(0.1)

    close(curvature(as_jax(lambda h, x, w: (h + x * w).tanh())), curvature(lambda h, x, w: jnp.tanh(h + x * w)))


def test_a_third_derivative_is_refused():
    with pytest.raises(NotImplementedError, match="two orders"):
        jax.grad(jax.grad(jax.grad(as_jax(torch.sin))))(1.0)


def test_an_unused_output_stays_out_of_the_gradient():
    f = as_jax(lambda x: (x.sum(), (x * 0).sqrt()))
    close(jax.jit(jax.grad(lambda x: f(x)[0]))(X), 1)


def test_a_backward_pass_inside():
    def slope(x):
        x.requires_grad_().pow(2).sum().backward()
        return x.grad

    close(jax.jit(as_jax(slope))(X), 2 * X)
    close(jax.vjp(as_jax(slope), X)[0], 2 * X)


def test_values_can_be_read_under_grad_but_not_under_jit():
    f = as_jax(lambda x: x[x > 0].sum() if x[0] > 0 else -x.sum())
    close(jax.grad(f)(X), [1, 0, 1])
    with pytest.raises(RuntimeError, match="value of a tensor is needed"):
        jax.jit(f)(X)


def test_randomness_takes_a_key():
    f, ones, state = (
        as_jax(lambda x: checkpoint(F.dropout, x, use_reentrant=False)),
        jnp.ones(64),
        torch.get_rng_state(),
    )
    with pytest.raises(RuntimeError, match="explicit key"):
        f(ones)
    keys = jax.random.split(jax.random.key(0))
    first, second = jax.jit(jax.vmap(lambda key: f(ones, key=key)))(keys)
    assert first.tolist() != second.tolist() and set(first.tolist()) == {0, 2}
    close(f(ones, key=jax.random.key_data(keys[0])), first)
    close(jax.grad(jax.jit(lambda x, key: f(x, key=key).sum()))(ones, keys[0]), first)
    assert torch.equal(state, torch.get_rng_state())
    generator = torch.Generator()
    with pytest.raises(RuntimeError, match="Generator that lives outside"):
        as_jax(lambda: torch.rand(2, generator=generator))()


def test_captured_tensors_are_constants_that_cannot_be_written():
    model = nn.BatchNorm1d(3)
    with pytest.raises(RuntimeError, match="from outside"):
        jax.jit(as_jax(model))(jnp.stack([X, -X]))
    with torch.no_grad():
        close(jax.jit(jax.grad(lambda x: as_jax(model.eval())(x).sum()))(X[None]), np.full((1, 3), 0.999995))
    assert model.num_batches_tracked.item() == 0 and model.weight.grad is None


def test_captured_tracers():
    def f(x, y):
        return as_jax(lambda t: (t * torch.from_jax(y)).sum())(x)

    close(jax.grad(jax.jit(f))(X, 2 * X), 2 * X)
    with pytest.raises(RuntimeError, match="Pass it as an argument"):
        jax.grad(lambda y: f(X, y))(X)


def test_an_index_out_of_range_raises_or_gives_nan():
    def fill(x, index):
        x[index] = 0.0
        return x.sum()

    with pytest.raises(IndexError):
        as_jax(fill)(X, jnp.array([3]))
    value, grad = jax.jit(jax.value_and_grad(as_jax(fill)))(X, jnp.array([3]))
    assert jnp.isnan(value) and jnp.isnan(grad).all()
