"""Train a classifier on scikit-learn's 8x8 digits, and check the tape's gradients against `jax.vjp`."""

import jax
import jax.numpy as jnp
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import eagergrad as torch
from eagergrad import nn

EPOCHS, BATCH = 30, 64


def load():
    """Training images, test images, training labels and test labels."""
    images, labels = load_digits(return_X_y=True)
    parts = train_test_split((images / 16).astype("float32"), labels, test_size=0.25, random_state=0, stratify=labels)
    return [torch.tensor(part) for part in parts]


def train(model, images, labels):
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for _ in (progress := trange(EPOCHS, desc="training", unit="epoch")):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            loss.backward()
            optimizer.step()
        progress.set_postfix(loss=f"{loss.item():.4f}")


def jax_loss(parameters, images, labels):
    """The same model and loss, in plain JAX."""
    hidden_weight, hidden_bias, output_weight, output_bias = parameters
    logits = jax.nn.relu(images @ hidden_weight.T + hidden_bias) @ output_weight.T + output_bias
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1).mean()


def largest_gradient_difference(model, images, labels):
    parameters = list(model.parameters())
    tape = torch.autograd.grad(nn.functional.cross_entropy(model(images), labels), parameters)
    with jax.default_matmul_precision("highest"):
        loss, pull_back = jax.vjp(
            lambda arrays: jax_loss(arrays, images.jax(), labels.int().jax()), [p.jax() for p in parameters]
        )
        (reference,) = pull_back(jnp.ones_like(loss))
    return max(float(jnp.abs(ours.jax() - theirs).max()) for ours, theirs in zip(tape, reference, strict=True))


def main():
    torch.manual_seed(0)
    train_images, test_images, train_labels, test_labels = load()
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    train(model, train_images, train_labels)
    with torch.no_grad():
        accuracy = (model(test_images).argmax(1) == test_labels).float().mean().item()
    print(f"test accuracy: {accuracy:.1%} of {len(test_labels)} digits")
    print(
        f"largest gradient difference from jax.vjp: {largest_gradient_difference(model, test_images, test_labels):.1e}"
    )


if __name__ == "__main__":
    main()
