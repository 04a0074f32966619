"""The same steps written for JAX by hand. Each model gives its parameters' shapes, in PyTorch's order, and its loss."""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.problems import CLASSES, HEADS, VOCABULARY, batch_of, channels_of, weights
from eagergrad._runtime import heap


def _linear_shapes(*widths):
    return [shape for given, made in itertools.pairwise(widths) for shape in ((made, given), (made,))]


def _linear(x, weight, bias):
    return lax.dot_general(x, weight, (((1,), (1,)), ((), ()))) + bias


def _stack(x, parameters, activation):
    for index in range(0, len(parameters) - 2, 2):
        x = activation(_linear(x, *parameters[index : index + 2]))
    return _linear(x, *parameters[-2:])


def _cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits.astype(jnp.float32)), labels[:, None], 1).mean()


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def _norm(x, weight, bias, axis):
    """Of a matrix, with a weight for each column. JAX's own derivative of it makes several more passes."""
    return _norm_forward(x, weight, bias, axis)[0]


def _norm_forward(x, weight, bias, axis):
    wide = x.astype(jnp.float32)
    centred = wide - wide.mean(axis, keepdims=True)
    scale = lax.rsqrt((centred * centred).mean(axis, keepdims=True) + 1e-5)
    unit = centred * scale
    return (unit * weight + bias).astype(x.dtype), (unit, scale, weight)


def _norm_backward(axis, saved, grad):
    unit, scale, weight = saved
    pull = grad.astype(jnp.float32) * weight
    x_grad = (pull - pull.mean(axis, keepdims=True) - unit * (pull * unit).mean(axis, keepdims=True)) * scale
    return tuple(each.astype(grad.dtype) for each in (x_grad, (grad * unit).sum(0), grad.sum(0)))


_norm.defvjp(_norm_forward, _norm_backward)


@jax.custom_vjp
def _pool(x):
    """2x2 max pooling of channels-last images, by slices: `reduce_window` is far slower on a CPU."""
    return _pool_forward(x)[0]


def _pool_forward(x):
    best, *others = (x[:, row::2, column::2] for row in (0, 1) for column in (0, 1))
    winner = jnp.zeros(best.shape, jnp.int8)
    for number, tap in enumerate(others, 1):
        best, winner = jnp.maximum(best, tap), jnp.where(tap > best, np.int8(number), winner)
    return best, winner


def _pool_backward(winner, grad):
    batch, rows, columns, channels = grad.shape
    places = np.arange(4, dtype=np.int8).reshape(2, 1, 2, 1)
    tiles = jnp.where(winner[:, :, None, :, None] == places, grad[:, :, None, :, None], 0)
    return (tiles.reshape(batch, 2 * rows, 2 * columns, channels),)


_pool.defvjp(_pool_forward, _pool_backward)


def mlp(problem):
    shapes = _linear_shapes(*[problem.width] * (problem.depth + 1), CLASSES)
    return shapes, lambda parameters, x, labels: _cross_entropy(_stack(x, parameters, jax.nn.relu), labels)


def rnn(problem):
    def loss(parameters, x):
        def cell(state, driven):
            return jnp.tanh(driven + _linear(state, *parameters[2:])), None

        driven = _linear(x.reshape(-1, problem.width), *parameters[:2]).reshape(x.shape)
        state, _ = lax.scan(cell, jnp.zeros_like(x[0]), driven)
        return (state * state).mean()

    return _linear_shapes(*[problem.width] * 3), loss


def transformer(problem):
    batch, length, width = problem.batch, problem.length, problem.width
    norm = [(width,), (width,)]
    block = [*norm, *_linear_shapes(width, 3 * width), *_linear_shapes(width, width)]
    block += [*norm, *_linear_shapes(width, 4 * width, width)]

    def attend(packed):
        query, key, value = packed.reshape(batch, length, 3, HEADS, -1).transpose(2, 0, 3, 1, 4)
        scores = jnp.einsum("bhqe,bhke->bhqk", query, key) * (width // HEADS) ** -0.5
        shares = jax.nn.softmax(jnp.where(jnp.tri(length, dtype=bool), scores, -jnp.inf))
        return (shares @ value).transpose(0, 2, 1, 3).reshape(-1, width)

    def gelu(x):
        return 0.5 * x * (1 + lax.erf(x * 0.5**0.5))

    def loss(parameters, tokens, labels):
        h = parameters[0][tokens.reshape(-1)]
        for start in range(1, len(parameters) - 2, len(block)):
            own = parameters[start : start + len(block)]
            h = h + _linear(attend(_linear(_norm(h, *own[:2], 1), *own[2:4])), *own[4:6])
            h = h + _stack(_norm(h, *own[6:8], 1), own[8:], gelu)
        return _cross_entropy(_linear(h, *parameters[-2:]), labels)

    return [(VOCABULARY, width), *block * problem.depth, *_linear_shapes(width, VOCABULARY)], loss


def convnet(problem):
    channels = channels_of(problem)
    stages = [[(made, given, 3, 3), (made,), (made,), (made,)] for given, made in itertools.pairwise(channels)]

    def loss(parameters, images, labels):
        x = images.transpose(0, 2, 3, 1)
        for start in range(0, len(parameters) - 2, 4):
            filters, bias, *affine = parameters[start : start + 4]
            filters, formats = filters.transpose(2, 3, 1, 0), ("NHWC", "HWIO", "NHWC")
            x = lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=formats) + bias
            x = _pool(jax.nn.relu(_norm(x.reshape(-1, len(bias)), *affine, 0).reshape(x.shape)))
        return _cross_entropy(_linear(x.transpose(0, 3, 1, 2).reshape(len(x), -1), *parameters[-2:]), labels)

    features = channels[-1] * (problem.length >> problem.depth) ** 2
    return [*itertools.chain(*stages), *_linear_shapes(features, CLASSES)], loss


def second_order(problem):
    def loss(parameters, x):
        def along_x(function):
            return lambda x: jax.jvp(function, (x,), (jnp.ones_like(x),))[1]

        def model(x):
            return _stack(x, parameters, jnp.tanh)

        return ((along_x(along_x(model))(x) + model(x) - jnp.sin(x)) ** 2).mean()

    return _linear_shapes(1, *[problem.width] * problem.depth, 1), loss


def stencil(problem):
    def diffuse(u, _):
        inner = u[1:-1] + 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
        return jnp.concatenate([jnp.zeros(1, u.dtype), inner, u[-1:]]), None

    def loss(parameters, start):
        u, _ = lax.scan(diffuse, start + parameters[0], length=problem.depth)
        return (u * u).mean()

    return [(problem.width,)], loss


_MODELS = {model.__name__: model for model in (mlp, rnn, transformer, convnet, second_order, stencil)}


def _adamw(rate, count, parameter, grad, mean, square):
    mean, square = 0.9 * mean + 0.1 * grad, 0.999 * square + 0.001 * grad * grad
    change = rate / (1 - 0.9**count) * mean / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8)
    return (parameter * (1 - rate * 0.01) - change).astype(parameter.dtype), mean, square


def _compiler_options(problem):
    """This XLA's library fusions slow convolutions down on a CPU, where it has them at all."""
    options = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"}
    if problem.kind != "convnet" or problem.device != "cpu":
        return {}
    try:
        jax.jit(lambda: 0, compiler_options=options)()
    except jax.errors.JaxRuntimeError:
        return {}
    return options


def trainer(problem, jitted):
    """`step()`, which returns the loss, and `wait()`, which returns when every step has finished."""
    device = jax.devices(problem.device)[0]
    heap.retain_freed_memory()  # as eagergrad does; page faults would otherwise flatter it

    def placed(array):
        return jax.device_put(array.astype(jnp.dtype(problem.dtype) if array.dtype.kind == "f" else np.int32), device)

    def update(state, batch):
        count, parameters, *moments = state
        # PyTorch multiplies float32 matrices at full precision; on an accelerator JAX by default does not.
        with jax.default_matmul_precision("highest"):
            loss, grads = jax.value_and_grad(loss_of)(parameters, *batch)
        if not moments:
            return (count, [p - problem.learning_rate * g for p, g in zip(parameters, grads, strict=True)]), loss
        rows = map(functools.partial(_adamw, problem.learning_rate, count + 1), parameters, grads, *moments)
        return (count + 1, *map(list, zip(*rows, strict=True))), loss

    shapes, loss_of = _MODELS[problem.kind](problem)
    moments = [[placed(np.zeros(shape)) for shape in shapes] for _ in range(2 * (problem.optimizer == "AdamW"))]
    state = jax.device_put(np.float32(0), device), list(map(placed, weights(shapes))), *moments
    batch = list(map(placed, batch_of(problem)))
    if jitted:
        update = jax.jit(update, donate_argnums=0, compiler_options=_compiler_options(problem))

    def step():
        nonlocal state
        state, loss = update(state, batch)
        return loss

    return step, lambda: jax.block_until_ready(state)
