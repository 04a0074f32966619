"""The Kullback-Leibler divergence, by a rule for each pair of classes."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable
from typing import Any

from eagergrad import Tensor
from eagergrad.distributions.distribution import Distribution

__all__ = ["kl_divergence", "register_kl"]

_Divergence = Callable[[Any, Any], Tensor]
_KL_REGISTRY: dict[tuple[type, type], _Divergence] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Divergence], _Divergence]:
    """A decorator that makes a function the `kl_divergence` of these classes and their subclasses."""
    for cls in (type_p, type_q):
        if not isinstance(cls, type):
            raise TypeError(f"Expected a Distribution subclass but got {cls}")

    def register(rule: _Divergence) -> _Divergence:
        _KL_REGISTRY[type_p, type_q] = rule
        return rule

    return register


def _dispatch_kl(type_p: type, type_q: type) -> Any:
    pairs = [pair for pair in itertools.product(type_p.__mro__, type_q.__mro__) if pair in _KL_REGISTRY]
    if not pairs:
        return NotImplemented
    best, best_for_q = pairs[0], min(pairs, key=lambda pair: type_q.__mro__.index(pair[1]))
    if _KL_REGISTRY[best] is not _KL_REGISTRY[best_for_q]:
        warnings.warn(
            f"Ambiguous kl_divergence({type_p.__name__}, {type_q.__name__}). "
            f"Please register_kl({best[0].__name__}, {best_for_q[1].__name__})",
            RuntimeWarning,
            stacklevel=3,
        )
    return _KL_REGISTRY[best]


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p || q), by the rule for the most specific class of `p`, and then of `q`."""
    if (rule := _dispatch_kl(type(p), type(q))) is NotImplemented:
        raise NotImplementedError(
            f"No KL(p || q) is implemented for p type {type(p).__name__} and q type {type(q).__name__}. "
            "Add one with register_kl."
        )
    return rule(p, q)
