"""A softmax over many classes that spends little on the rare ones (Grave et al.)."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import eagergrad
from eagergrad import Tensor
from eagergrad.nn.modules.container import ModuleList, Sequential
from eagergrad.nn.modules.linear import Linear
from eagergrad.nn.modules.module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


_ASMoutput = ASMoutput


class AdaptiveLogSoftmaxWithLoss(Module):
    """Classes, most frequent first, are cut into clusters. Each later cluster sees `div_value` times fewer features."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if not cutoffs or any(
            low >= high or int(high) != high for low, high in itertools.pairwise([0, *cutoffs, n_classes])
        ):
            raise ValueError("cutoffs should be a sequence of unique, increasing integers between 1 and n_classes-1")
        self.in_features, self.n_classes, self.cutoffs = in_features, n_classes, [*cutoffs, n_classes]
        self.div_value, self.head_bias = div_value, head_bias
        self.shortlist_size, self.n_clusters = cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head, self.tail = Linear(in_features, self.head_size, head_bias, device, dtype), ModuleList()
        for number, (low, high) in enumerate(itertools.pairwise(self.cutoffs), 1):
            width = int(in_features // div_value**number)
            sizes = (in_features, width), (width, high - low)
            self.tail.append(Sequential(*(Linear(*each, False, device, dtype) for each in sizes)))

    def reset_parameters(self) -> None:
        for layer in (self.head, *itertools.chain(*self.tail)):
            layer.reset_parameters()

    def _check_targets(self, input: Tensor, target: Tensor) -> None:
        if target.ndim > 1:
            raise RuntimeError("0D or 1D target tensor expected, multi-target not supported")
        if target.ndim and input.shape[:1] != target.shape:
            raise RuntimeError("Input and target should have the same size in the batch dimension.")
        if input.ndim != target.ndim + 1:
            raise RuntimeError(
                f"{target.ndim}D target tensor expects {target.ndim + 1}D input tensors, "
                f"but found inputs with size {input.shape}"
            )
        if ((target < 0) | (target >= self.n_classes)).any():
            raise RuntimeError(
                f"Target values should be in [0, {self.n_classes - 1}], "
                f"but values in range [{target.min().item()}, {target.max().item()}] were found."
            )

    def forward(self, input_: Tensor, target_: Tensor) -> ASMoutput:
        """The log-probability of each target, and the mean loss."""
        self._check_targets(input_, target_)
        # Every row passes through every cluster in use: picking rows by their targets would compile at each step.
        head, target = self.head(input_).log_softmax(-1), target_.unsqueeze(-1)
        place, within = target, head.new_zeros(())
        for number, (low, high) in enumerate(itertools.pairwise(self.cutoffs)):
            inside = (target >= low) & (target < high)
            if not inside.any():  # its parameters must get no gradient, or an optimiser would decay them
                continue
            tail = self.tail[number](input_).log_softmax(-1).gather(-1, (target - low) * inside)
            place, within = place.masked_fill(inside, self.shortlist_size + number), tail.where(inside, within)
        output = (head.gather(-1, place) + within).squeeze(-1)
        return ASMoutput(output, -output.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes."""
        shortlist, *clusters = self.head(input).log_softmax(-1).split([self.shortlist_size, *[1] * self.n_clusters], -1)
        tails = [tail(input).log_softmax(-1) + cluster for tail, cluster in zip(self.tail, clusters, strict=True)]
        return eagergrad.cat([shortlist, *tails], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class of each row."""
        return self.log_prob(input).argmax(-1)
