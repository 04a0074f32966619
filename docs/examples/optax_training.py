"""Train a Module, with dropout and batch norm, by JAX and Optax alone."""

import jax
import optax

import eagergrad as torch
import eagergrad.nn.functional as F
from eagergrad import nn
from eagergrad.func import functional_call

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(2, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 2))
optimizer = optax.adam(0.03)


@torch.as_jax
def loss_of(params, buffers, points, labels):
    logits = functional_call(model, (params, buffers), (points,))
    return F.cross_entropy(logits, labels), buffers  # batch norm has updated them in place


@jax.jit
def step(params, buffers, state, key):
    data_key, dropout_key = jax.random.split(key)
    points = jax.random.normal(data_key, (128, 2))
    labels = (points[:, 0] * points[:, 1] > 0).astype(int)
    (loss, buffers), grads = jax.value_and_grad(loss_of, has_aux=True)(params, buffers, points, labels, key=dropout_key)
    updates, state = optimizer.update(grads, state)
    return optax.apply_updates(params, updates), buffers, state, loss


def main():
    params = {name: tensor.jax() for name, tensor in model.named_parameters()}
    buffers = {name: tensor.jax() for name, tensor in model.named_buffers()}
    state = optimizer.init(params)
    for number, key in enumerate(jax.random.split(jax.random.key(0), 101)):
        params, buffers, state, loss = step(params, buffers, state, key)
        if number % 25 == 0:
            print(f"step {number:3}  loss {loss:.3f}")

    model.load_state_dict({name: torch.from_jax(array) for name, array in (params | buffers).items()})
    points = torch.randn(1000, 2)
    correct = model.eval()(points).argmax(1) == (points[:, 0] * points[:, 1] > 0)
    print(f"accuracy {correct.float().mean().item():.3f}")


if __name__ == "__main__":
    main()
