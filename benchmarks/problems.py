"""The sizes, data and starting weights that every peer shares."""

import math
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Problem:
    kind: str
    batch: int
    width: int
    depth: int
    length: int = 0  # of a sequence, or of an image's side
    optimizer: str = "AdamW"
    dtype: str = "float32"
    device: str = "cpu"
    checkpointed: bool = False

    @property
    def learning_rate(self):
        return 0.01 if self.optimizer == "SGD" else 1e-4

    def times(self, **factors):
        return replace(self, **{name: getattr(self, name) * factor for name, factor in factors.items()})


CLASSES, VOCABULARY, HEADS = 10, 65, 4

SMALL = {
    "mlp_small": Problem("mlp", batch=32, width=64, depth=2),
    "mlp_wide": Problem("mlp", batch=256, width=1024, depth=2),
    "rnn_loop": Problem("rnn", batch=16, width=32, depth=50, optimizer="SGD"),
    "transformer": Problem("transformer", batch=12, width=128, depth=4, length=64),
    "convnet": Problem("convnet", batch=32, width=32, depth=2, length=32, optimizer="SGD"),
    "second_order": Problem("second_order", batch=128, width=32, depth=2),
    "inplace_stencil": Problem("stencil", batch=1, width=4096, depth=20, optimizer="SGD"),
}
# For accelerators. Second derivatives and the stencil would lose their meaning in bfloat16.
LARGE = {
    "mlp_small": Problem("mlp", batch=512, width=512, depth=2, dtype="bfloat16"),
    "mlp_wide": Problem("mlp", batch=4096, width=4096, depth=4, dtype="bfloat16"),
    "rnn_loop": Problem("rnn", batch=256, width=256, depth=50, optimizer="SGD", dtype="bfloat16"),
    "transformer": Problem("transformer", batch=16, width=512, depth=8, length=512, dtype="bfloat16"),
    "convnet": Problem("convnet", batch=256, width=64, depth=4, length=64, optimizer="SGD", dtype="bfloat16"),
    "second_order": Problem("second_order", batch=65536, width=256, depth=4),
    "inplace_stencil": Problem("stencil", batch=1, width=2**22, depth=20, optimizer="SGD"),
}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def weights(shapes):
    """Small enough that the widest and deepest models stay well conditioned."""
    return [min(0.05, math.prod(shape[1:]) ** -0.5) * normal(*shape, seed=n) for n, shape in enumerate(shapes, 2)]


def batch_of(problem):
    """The inputs, and the labels if there are any."""
    batch, width, length = problem.batch, problem.width, problem.length
    labels = np.random.default_rng(1)
    match problem.kind:
        case "mlp":
            return normal(batch, width), labels.integers(0, CLASSES, batch)
        case "rnn":
            return (normal(problem.depth, batch, width),)
        case "transformer":
            text = labels.integers(0, VOCABULARY, (batch, length + 1))
            return text[:, :-1].copy(), text[:, 1:].reshape(-1)
        case "convnet":
            return normal(batch, 3, length, length), labels.integers(0, CLASSES, batch)
        case "second_order":
            return (normal(batch, 1),)
        case "stencil":
            return (normal(width),)
    raise ValueError(f"unknown kind of problem: {problem.kind}")


def channels_of(problem):
    return [3, *(problem.width * 2**stage for stage in range(problem.depth))]
