"""`transform_to` and `biject_to`, which give a transform from unconstrained numbers onto a constraint's set."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from eagergrad import Tensor
from eagergrad.distributions import constraints, transforms
from eagergrad.distributions.transforms import AffineTransform, ComposeTransform, ExpTransform, Transform

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]

_Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """A table from classes of constraints to functions that make a transform for one."""

    def __init__(self) -> None:
        self._registry: dict[type, _Factory] = {}
        super().__init__()

    def register(self, constraint: Any, factory: _Factory | None = None) -> Any:
        """Use `factory` for a class of constraints, or for an instance's class. Without it, this is a decorator."""
        if factory is None:
            return functools.partial(self.register, constraint)
        cls = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(cls, constraints.Constraint):
            raise TypeError(f"Expected constraint to be either a Constraint subclass or instance, but got {constraint}")
        self._registry[cls] = factory
        return factory

    def __call__(self, constraint: constraints.Constraint) -> Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(f"Cannot transform {type(constraint).__name__} constraints")
        return self._registry[type(constraint)](constraint)


def _above(constraint: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(constraint.lower_bound, 1)])


def _below(constraint: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(constraint.upper_bound, -1)])


def _between(constraint: Any) -> Transform:
    low, high = constraint.lower_bound, constraint.upper_bound
    if not isinstance(low, Tensor) and not isinstance(high, Tensor) and (low, high) == (0, 1):
        return transforms.SigmoidTransform()
    return ComposeTransform([transforms.SigmoidTransform(), AffineTransform(low, high - low)])


def _with_shared_rules() -> ConstraintRegistry:
    registry = ConstraintRegistry()
    rules: dict[Any, _Factory] = {
        constraints.real: lambda _: transforms.identity_transform,
        constraints.greater_than: _above,
        constraints.greater_than_eq: _above,
        constraints.less_than: _below,
        constraints.interval: _between,
        constraints.half_open_interval: _between,
        constraints.corr_cholesky: lambda _: transforms.CorrCholeskyTransform(),
        constraints.independent: lambda whole: transforms.IndependentTransform(
            registry(whole.base_constraint), whole.reinterpreted_batch_ndims
        ),
        constraints.cat: lambda whole: transforms.CatTransform([*map(registry, whole.cseq)], whole.dim, whole.lengths),
        constraints.stack: lambda whole: transforms.StackTransform([*map(registry, whole.cseq)], whole.dim),
    }
    for constraint, factory in rules.items():
        registry.register(constraint, factory)
    return registry


biject_to = _with_shared_rules()
biject_to.register(constraints.simplex, lambda _: transforms.StickBreakingTransform())

transform_to = _with_shared_rules()
transform_to.register(constraints.simplex, lambda _: transforms.SoftmaxTransform())
transform_to.register(constraints.lower_cholesky, lambda _: transforms.LowerCholeskyTransform())
transform_to.register(constraints.positive_definite, lambda _: transforms.PositiveDefiniteTransform())
transform_to.register(constraints.positive_semidefinite, lambda _: transforms.PositiveDefiniteTransform())
