"""Ways to fill a weight in place. None of them is recorded on the tape."""

from __future__ import annotations

import math
import warnings

import eagergrad
from eagergrad import Generator, Tensor, _lazy, no_grad
from eagergrad._core.random import follows_pytorch
from eagergrad._overrides.functions import publish as _publish

__all__ = [
    "calculate_gain",
    "constant_",
    "dirac_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "sparse_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_LINEAR = ["linear", "sigmoid", *(f"conv{kind}{dims}d" for kind in ("", "_transpose") for dims in (1, 2, 3))]
_LEAST_SHARE_FOR_NORMAL_PROPOSALS = 0.3
_GAINS = {**dict.fromkeys(_LINEAR, 1), "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps the variance steady across this activation. `param` is a leaky ReLU's slope."""
    if nonlinearity in _GAINS:
        return _GAINS[nonlinearity]
    if nonlinearity != "leaky_relu":
        raise ValueError(f"Unsupported nonlinearity {nonlinearity}")
    slope = 0.01 if param is None else param
    if isinstance(slope, bool) or not isinstance(slope, int | float):
        raise ValueError(f"negative_slope {param} not a valid number")
    return math.sqrt(2 / (1 + slope**2))


@no_grad()
def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw uniformly from [a, b)."""
    return tensor.uniform_(a, b, generator=generator)


@no_grad()
def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill a tensor, off the tape, with normal numbers of this `mean` and `std`, and return it.

    Example:
        >>> weight = nn.init.normal_(nn.Linear(100, 100).weight, std=0.02)
        >>> round(weight.std().item(), 2)
        0.02
    """
    return tensor.normal_(mean, std, generator=generator)


@no_grad()
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from the part of a normal distribution that lies in [a, b]."""
    if not a - 2 * std <= mean <= b + 2 * std:
        warnings.warn("mean is more than 2 std from [a, b] in nn.init.trunc_normal_", stacklevel=2)
    if tensor.is_meta:
        return tensor
    scale = std * math.sqrt(2)
    ends = math.erf((a - mean) / scale), math.erf((b - mean) / scale)
    if follows_pytorch(generator):
        is_wide = (ends[1] - ends[0]) / 2 > _LEAST_SHARE_FOR_NORMAL_PROPOSALS
        return _truncated_by_rejection(tensor, mean, std, a, b, is_wide, generator)
    # Inverts the distribution function in double precision, which narrower types are too coarse for in the tails.
    levels = eagergrad.empty_like(tensor, dtype=eagergrad.float64)
    levels.uniform_(*ends, generator=generator)
    return tensor.copy_((levels.erfinv() * scale + mean).clamp(a, b))


def _truncated_by_rejection(
    tensor: Tensor, mean: float, std: float, a: float, b: float, is_wide: bool, generator: Generator | None
) -> Tensor:
    """Uses up the stream as PyTorch does: each round proposes a whole tensor, until every element has had one fit."""

    def propose(into: Tensor) -> Tensor:
        """Returns which of the values fit."""
        if is_wide:
            into.normal_(mean, std, generator=generator)
            return ~((into < a) | (into > b))
        nearest = (min(max(mean, a), b) - mean) / std
        log_density = (nearest**2 - ((into.uniform_(a, b, generator=generator) - mean) / std) ** 2) / 2
        return ~(eagergrad.rand_like(into, generator=generator).log() > log_density)

    settled, proposal = propose(tensor), eagergrad.empty_like(tensor)
    while not settled.all():
        fits = propose(proposal)
        tensor.copy_(tensor.where(settled, proposal))
        settled |= fits
    return tensor


@no_grad()
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill a tensor, off the tape, with the number `val`, and return it.

    Example:
        >>> nn.init.constant_(nn.Linear(4, 2).bias, 0.5).tolist()
        [0.5, 0.5]
    """
    return tensor.fill_(val)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    return constant_(tensor, 1)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    return constant_(tensor, 0)


@no_grad()
def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity."""
    _require_matrix(tensor)
    return tensor.copy_(eagergrad.eye(*tensor.shape, dtype=tensor.dtype, device=tensor.device))


@no_grad()
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution's weight pass each input channel through unchanged."""
    if tensor.ndim not in (3, 4, 5):
        raise ValueError("Only tensors with 3, 4, or 5 dimensions are supported")
    if tensor.shape[0] % groups:
        raise ValueError("dim 0 must be divisible by groups")
    centre = tuple(size // 2 for size in tensor.shape[2:])
    for group in tensor.zero_()[:, :, *centre].chunk(groups):
        eye_(group)
    return tensor


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill a weight, off the tape, with uniform numbers of variance `2 * gain**2 / (fan_in + fan_out)`.

    Args:
        tensor: (outputs, inputs, ...). The fans are those two sizes, each times the product of the others.
        gain: the factor that suits the next activation, as `calculate_gain` gives it.
        generator: the random stream, if not the default one.

    Example:
        >>> weight = nn.init.xavier_uniform_(torch.empty(8, 16))
        >>> weight.abs().max() <= (6 / (8 + 16)) ** 0.5
        tensor(True)
    """
    bound = gain * math.sqrt(6 / sum(_calculate_fan_in_and_fan_out(tensor)))
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with variance `2 * gain**2 / (fan_in + fan_out)`."""
    return normal_(tensor, 0.0, gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(tensor))), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw uniformly, with variance `gain**2 / fan`."""
    bound = math.sqrt(3) * _kaiming_deviation(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill a weight, off the tape, with normal numbers of variance `gain**2 / fan`.

    Args:
        tensor: (outputs, inputs, ...). The fans are those two sizes, each times the product of the others.
        a: the negative slope, if the activation is "leaky_relu".
        mode: "fan_in" keeps the variance of the forward pass, and "fan_out" that of the backward pass.
        nonlinearity: the next activation's name, which gives the gain.
        generator: the random stream, if not the default one.

    Example:
        >>> weight = nn.init.kaiming_normal_(torch.empty(100, 200), nonlinearity="relu")
        >>> round(weight.std().item(), 2)
        0.1
    """
    return normal_(tensor, 0.0, _kaiming_deviation(tensor, a, mode, nonlinearity), generator)


@no_grad()
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draw orthonormal rows or columns, whichever are fewer. Dims after the first count as one."""
    if tensor.ndim < 2:
        raise ValueError("Only tensors with 2 or more dimensions are supported")
    if not tensor.numel() or tensor.is_meta:
        return tensor
    rows, columns = tensor.shape[0], tensor.numel() // tensor.shape[0]
    if rows < columns and follows_pytorch(generator):
        tall = tensor.new_empty((rows, columns)).normal_(generator=generator).t()
    else:
        tall = tensor.new_empty((max(rows, columns), min(rows, columns))).normal_(generator=generator)
    q, r = eagergrad.linalg.qr(tall)
    q = q * r.diagonal().sign() * gain  # the signs make the draw uniform over orthogonal matrices
    return tensor.copy_((q.t() if rows < columns else q).reshape(tensor.shape))


@no_grad()
def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None) -> Tensor:
    """Draw normally, then zero a random share `sparsity` of each column."""
    _require_matrix(tensor)
    zeros = math.ceil(sparsity * len(tensor))
    if follows_pytorch(generator, tensor.device):
        for column in tensor.normal_(0, std, generator=generator).unbind(1):
            column[eagergrad.randperm(len(column), generator=generator)[:zeros]] = 0
        return tensor
    ranks = eagergrad.rand(tensor.shape, generator=generator, device=tensor.device).argsort(dim=0)
    return tensor.normal_(0, std, generator=generator).masked_fill_(ranks < zeros, 0)


def _require_matrix(tensor: Tensor) -> None:
    if tensor.ndim != 2:
        raise ValueError("Only tensors with 2 dimensions are supported")


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError("Fan in and fan out can not be computed for tensor with fewer than 2 dimensions")
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    modes = ["fan_in", "fan_out"]
    if mode.lower() not in modes:
        raise ValueError(f"Mode {mode} not supported, please use one of {modes}")
    return _calculate_fan_in_and_fan_out(tensor)[modes.index(mode.lower())]


def _kaiming_deviation(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    if not tensor.numel():
        warnings.warn("Initializing zero-element tensors is a no-op", stacklevel=3)
        return 1.0
    return calculate_gain(nonlinearity, slope) / math.sqrt(_calculate_correct_fan(tensor, mode))


_publish(globals(), ["constant_", "kaiming_uniform_", "normal_", "uniform_"], by_keyword=True)

# Older programs leave out the underscore.
constant, dirac, eye, normal, orthogonal = constant_, dirac_, eye_, normal_, orthogonal_
sparse, uniform = sparse_, uniform_
kaiming_normal, kaiming_uniform = kaiming_normal_, kaiming_uniform_
xavier_normal, xavier_uniform = xavier_normal_, xavier_uniform_

_lazy.attach(globals())
