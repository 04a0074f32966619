"""Losses as layers. Each holds the settings of the matching function in `nn.functional`."""

from __future__ import annotations

import math
import warnings
from typing import Any

from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn.modules._likelihood_losses import CTCLoss, GaussianNLLLoss, PoissonNLLLoss
from eagergrad.nn.modules._loss_bases import _Legacy, _Loss, _WeightedLoss
from eagergrad.nn.modules._margin_losses import (
    CosineEmbeddingLoss,
    HingeEmbeddingLoss,
    MarginRankingLoss,
    MultiLabelMarginLoss,
    MultiLabelSoftMarginLoss,
    MultiMarginLoss,
    SoftMarginLoss,
    TripletMarginLoss,
    TripletMarginWithDistanceLoss,
)
from eagergrad.nn.modules.linear import Linear
from eagergrad.nn.modules.utils import _describe

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "GaussianNLLLoss",
    "HingeEmbeddingLoss", "HuberLoss", "KLDivLoss", "L1Loss", "LinearCrossEntropyLoss", "MSELoss", "MarginRankingLoss",
    "MultiLabelMarginLoss", "MultiLabelSoftMarginLoss", "MultiMarginLoss", "NLLLoss", "NLLLoss2d", "PoissonNLLLoss",
    "SmoothL1Loss", "SoftMarginLoss", "TripletMarginLoss", "TripletMarginWithDistanceLoss",
]  # fmt: skip

for _class in (
    _Loss, _WeightedLoss, SoftMarginLoss, MultiLabelSoftMarginLoss, MultiLabelMarginLoss, MultiMarginLoss,
    HingeEmbeddingLoss, CosineEmbeddingLoss, MarginRankingLoss, TripletMarginLoss, TripletMarginWithDistanceLoss,
    PoissonNLLLoss, GaussianNLLLoss, CTCLoss,
):  # fmt: skip
    _class.__module__ = __name__  # where PyTorch's pickles look for it


class L1Loss(_Loss):
    """The absolute error between an input and a target of the same shape.

    Args:
        reduction: the "mean" or "sum" over all elements, or "none" to keep the shape.

    Example:
        >>> nn.L1Loss()(torch.tensor([1., -3.]), torch.zeros(2))
        tensor(2.)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.l1_loss(input, target, reduction=self.reduction)


class MSELoss(_Loss):
    """The squared error between an input and a target of the same shape.

    Args:
        reduction: the "mean" or "sum" over all elements, or "none" to keep the shape.

    Example:
        >>> nn.MSELoss()(torch.tensor([1., 3.]), torch.zeros(2))
        tensor(5.)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.mse_loss(input, target, reduction=self.reduction)


class SmoothL1Loss(_Loss):
    """The absolute error, rounded to a parabola within `beta` of zero.

    Args:
        reduction: the "mean" or "sum" over all elements, or "none" to keep the shape.
        beta: an error `e` below it costs `e**2 / (2 * beta)`, and a larger one `e - beta / 2`.

    Example:
        >>> nn.SmoothL1Loss(reduction="none")(torch.tensor([0.5, 3.]), torch.zeros(2))
        tensor([0.1250, 2.5000])
    """

    def __init__(
        self, size_average: _Legacy = None, reduce: _Legacy = None, reduction: str = "mean", beta: float = 1.0
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.beta = beta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class HuberLoss(_Loss):
    """Half the squared error, continued as a line beyond `delta`.

    Args:
        reduction: the "mean" or "sum" over all elements, or "none" to keep the shape.
        delta: an error `e` above it costs `delta * (e - delta / 2)`.

    Example:
        >>> nn.HuberLoss(reduction="none", delta=2.0)(torch.tensor([1., 3.]), torch.zeros(2))
        tensor([0.5000, 4.0000])
    """

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        if isinstance(delta, complex):
            raise TypeError(f"delta must be a float or int, got: {type(delta)}")
        self.delta = delta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.huber_loss(input, target, reduction=self.reduction, delta=self.delta)


class NLLLoss(_WeightedLoss):
    """Minus the log-probability of the target class, given log-probabilities.

    The arguments and shapes are those of `CrossEntropyLoss` with class indices.

    Example:
        >>> nn.NLLLoss()(torch.tensor([[0.5, 0.5]]).log(), torch.tensor([1]))
        tensor(0.6931)
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: _Legacy = None,
        ignore_index: int = -100,
        reduce: _Legacy = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.nll_loss(input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction)


class CrossEntropyLoss(_WeightedLoss):
    """Cross-entropy between logits and class indices or probabilities. It applies the softmax itself.

    Args:
        weight: a factor for each class. With indices, the mean divides by the sum of the targets' factors.
        ignore_index: a target that adds nothing, and does not count in the mean.
        reduction: "mean", "sum" or "none".
        label_smoothing: the share of each target to spread evenly over all classes.
        size_average, reduce: the deprecated way to choose `reduction`.

    Shapes:
        `input` is (batch, classes, ...): the classes are dim 1. `target` is int64 (batch, ...), or probabilities
        shaped like `input`. The result is a scalar, or (batch, ...) without a reduction.

    Example:
        >>> logits = torch.tensor([[0., 0.], [0., 1.]])
        >>> nn.CrossEntropyLoss(reduction="none")(logits, torch.tensor([0, 1]))
        tensor([0.6931, 0.3133])
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: _Legacy = None,
        ignore_index: int = -100,
        reduce: _Legacy = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class BCELoss(_WeightedLoss):
    """Binary cross-entropy, given probabilities and float targets of one shape. `BCEWithLogitsLoss` is more accurate.

    Args:
        weight: factors that broadcast to that shape.
        reduction: the "mean" or "sum" over all elements, or "none" to keep the shape.

    Example:
        >>> nn.BCELoss()(torch.tensor([0.5]), torch.tensor([1.]))
        tensor(0.6931)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss):
    """Binary cross-entropy, given logits and float targets of one shape. It applies the sigmoid itself.

    Args:
        weight: factors that broadcast to that shape.
        reduction: the "mean" or "sum" over all elements, or "none" to keep the shape.
        pos_weight: factors for the positive term alone, usually one for each class in the last dim.

    Example:
        >>> nn.BCEWithLogitsLoss(reduction="none")(torch.tensor([0., 1.]), torch.tensor([0., 1.]))
        tensor([0.6931, 0.3133])
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: _Legacy = None,
        reduce: _Legacy = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class KLDivLoss(_Loss):
    """The Kullback-Leibler divergence of the target from the input, given log-probabilities.

    Args:
        reduction: "batchmean" divides the sum by the size of dim 0, and gives the mean divergence. The default,
            "mean", divides by all elements. "sum" and "none" work too.
        log_target: whether the target, which has the input's shape, holds log-probabilities too.

    Example:
        >>> nn.KLDivLoss(reduction="batchmean")(torch.tensor([[0.5, 0.5]]).log(), torch.tensor([[1., 0.]]))
        tensor(0.6931)
    """

    def __init__(
        self, size_average: _Legacy = None, reduce: _Legacy = None, reduction: str = "mean", log_target: bool = False
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_target = log_target

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


class NLLLoss2d(NLLLoss):
    """The deprecated name of `NLLLoss`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        warnings.warn("`NLLLoss2d` has been deprecated. Please use `NLLLoss` instead.", FutureWarning, stacklevel=2)
        super().__init__(*args, **kwargs)


class LinearCrossEntropyLoss(_WeightedLoss):
    """A linear layer that gives `num_classes` logits at each position of `out_features`, and their cross-entropy."""

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: tuple[int, ...] = (),
        bias: bool = False,
        device: Any = None,
        dtype: Any = None,
        reduction: str = "mean",
        weight: Tensor | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: Any = None,
    ) -> None:
        if weight is not None and weight.shape != (num_classes,):
            raise RuntimeError(f"expected weight shape to be {(num_classes,)}, got {tuple(weight.shape)}")
        if not 0 <= label_smoothing <= 1:
            raise RuntimeError(f"expected label_smoothing to be in range [0, 1], got {label_smoothing}")
        super().__init__(weight, reduction=reduction)
        self.num_classes, self.out_features, self.options = num_classes, out_features, options
        self.ignore_index, self.label_smoothing = ignore_index, label_smoothing
        self.linear = Linear(in_features, num_classes * math.prod(out_features), bias, device, dtype)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        scores, bias = (self.num_classes, *self.out_features), self.linear.bias
        return F.linear_cross_entropy(
            input,
            self.linear.weight.unflatten(0, scores),
            target,
            linear_bias=None if bias is None else bias.view(scores),
            weight=self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
            options=self.options,
        )

    def extra_repr(self) -> str:
        sizes = f"in_features={self.linear.in_features}, {_describe(self, 'num_classes', 'out_features')}"
        settings = _describe(self, "reduction", "ignore_index", "label_smoothing", "options")
        return f"{sizes}, bias={self.linear.bias is not None}, {settings}"
