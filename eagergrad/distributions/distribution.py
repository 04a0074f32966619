"""The base class of distributions."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Self

import jax

import eagergrad
from eagergrad import Size, Tensor
from eagergrad._backend.value_checks import require
from eagergrad._core.kernel import Kernel
from eagergrad._runtime.values import TRACED
from eagergrad.distributions import constraints
from eagergrad.distributions.utils import lazy_property, logits_to_probs, probs_to_logits

__all__ = ["Distribution"]


def _flag_violation(holds: jax.Array, *, message: str) -> jax.Array:
    require(holds, ValueError, message)
    return holds


_FLAG_VIOLATION = Kernel("validate_args", _flag_violation)


class Distribution:
    """A batch of distributions over events. Samples have the shape `sample_shape + batch_shape + event_shape`.

    Unless `validate_args` is false, parameters and the values passed to `log_prob` are checked.
    """

    has_rsample: Any = False
    has_enumerate_support: Any = False
    _validate_args = __debug__

    def __init__(
        self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check their arguments when they are not told."""
        if value not in (True, False):
            raise ValueError(f"validate_args must be True or False, but got {value}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        return self._event_shape

    def _undefined(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define this property")

    arg_constraints: Any = property(_undefined)
    support: Any = property(_undefined)
    mean: Any = property(_undefined)
    mode: Any = property(_undefined)
    variance: Any = property(_undefined)

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw values, without history."""
        with eagergrad.no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw values through which gradients reach the parameters."""
        raise NotImplementedError(f"{type(self).__name__} does not define rsample")

    def sample_n(self, n: int) -> Tensor:
        """The deprecated spelling of `sample((n,))`."""
        warnings.warn("`sample_n(n)` will be deprecated. Use `sample((n,))` instead.", FutureWarning, stacklevel=2)
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        """The log of the density or mass."""
        raise NotImplementedError(f"{type(self).__name__} does not define log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of at most `value`."""
        raise NotImplementedError(f"{type(self).__name__} does not define cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise NotImplementedError(f"{type(self).__name__} does not define icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """All possible values, along a new first dim. Unless `expand`, the batch dims have size one."""
        raise NotImplementedError(f"{type(self).__name__} does not define enumerate_support")

    def entropy(self) -> Tensor:
        """The entropy, in nats."""
        raise NotImplementedError(f"{type(self).__name__} does not define entropy")

    def perplexity(self) -> Tensor:
        """The exponential of the entropy."""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        """The same distribution over a larger batch shape, without a copy."""
        raise NotImplementedError(f"{type(self).__name__} does not define expand")

    def _get_checked_instance(self, cls: type, _instance: Any = None) -> Any:
        if _instance is None and type(self).__init__ is not cls.__init__:  # type: ignore[misc]
            raise NotImplementedError(
                f"Subclass {type(self).__name__} of {cls.__name__} that defines a custom __init__ method "
                "must also define a custom .expand() method."
            )
        return object.__new__(type(self)) if _instance is None else _instance

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _declared(self, name: str) -> Any:
        try:
            return getattr(self, name)
        except NotImplementedError:
            warnings.warn(
                f"{type(self)} does not define `{name}`. Set it, or pass `validate_args=False`.", stacklevel=4
            )
            return None

    def _is_lazy(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), lazy_property)

    def _validate_parameters(self) -> None:
        for name, constraint in (self._declared("arg_constraints") or {}).items():
            is_derived = name not in vars(self) and self._is_lazy(name)
            if not is_derived and not constraints.is_dependent(constraint):
                self._require(getattr(self, name), constraint, f"parameter {name}", "to satisfy the constraint")

    def _validate_sample(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise ValueError("The value argument to log_prob must be a Tensor")
        if value.shape[value.ndim - len(self._event_shape) :] != self._event_shape:
            raise ValueError(
                f"The right-most size of value must match event_shape: {value.shape} vs {self._event_shape}."
            )
        expected = self._extended_shape()
        if any(a != b and 1 not in (a, b) for a, b in zip(value.shape[::-1], expected[::-1], strict=False)):
            raise ValueError(f"Value is not broadcastable with batch_shape+event_shape: {value.shape} vs {expected}.")
        if (support := self._declared("support")) is not None:
            self._require(value, support, "value argument", "to be within the support")

    def _checked(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._validate_sample(value)
        return value

    def _require(self, value: Any, constraint: constraints.Constraint, subject: str, demand: str) -> None:
        with eagergrad.no_grad():
            holds = eagergrad.as_tensor(constraint.check(value)).all()
        shape = tuple(getattr(value, "shape", ()))
        expectation = f"Expected {subject} (Tensor of shape {shape}) of distribution {type(self).__name__} {demand}"
        if holds._storage.value.flags & TRACED:  # the error waits until there are values
            _FLAG_VIOLATION.run((holds,), {"message": f"{expectation}, but found invalid values"})
        elif not holds:
            raise ValueError(f"{expectation} {constraint}, but found invalid values:\n{value}")

    def __repr__(self) -> str:
        given = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        shown = (f"{name}: {value if value.numel() == 1 else value.shape}" for name, value in given.items())
        return f"{type(self).__name__}({', '.join(shown)})"


class _Parametric(Distribution):
    """A distribution whose tensors are those that `arg_constraints` names, and whose parts are distributions."""

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        built_in = next(cls for cls in type(self).__mro__ if cls.__module__.startswith(f"{__package__}."))
        expanded = self._get_checked_instance(built_in, _instance)
        tables = (vars(cls).get("arg_constraints") for cls in type(self).__mro__)
        parameters = {"_param", *self.arg_constraints}.union(*(each for each in tables if isinstance(each, dict)))
        state, rank = {}, len(self._batch_shape)
        for name, value in vars(self).items():
            if self._is_lazy(name) and name not in parameters:
                continue  # it is made again, in the new shape
            is_batched = isinstance(value, Distribution) or (isinstance(value, Tensor) and name in parameters)
            if is_batched and name not in vars(expanded):
                shape = value.batch_shape if isinstance(value, Distribution) else value.shape
                if shape[:rank] == self._batch_shape:
                    value = value.expand(Size((*batch_shape, *shape[rank:])))
            state[name] = value
        # What a subclass has already put on the instance stays.
        vars(expanded).update(state | vars(expanded), _batch_shape=Size(batch_shape))
        return expanded


class _ByChance(_Parametric):
    """A distribution that is given either `probs` or `logits`, and derives the other when it is asked for."""

    _is_binary = True

    @staticmethod
    def _either(probs: Any, logits: Any) -> tuple[str, Any]:
        if (probs is None) == (logits is None):
            raise ValueError("Either `probs` or `logits` must be specified, but not both.")
        return ("logits", logits) if probs is None else ("probs", probs)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, self._is_binary)

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, self._is_binary)

    def _set_param(self, name: str, value: Tensor) -> None:
        setattr(self, name, value)
        self._param = value

    def _new(self, *args: Any, **kwargs: Any) -> Tensor:
        return self._param.new(*args, **kwargs)

    @property
    def param_shape(self) -> Size:
        return self._param.shape

    def _along_new_dim(self, values: Tensor, expand: bool) -> Tensor:
        values = values.view(-1, *(1,) * len(self._batch_shape), *self._event_shape)
        return values.expand(-1, *self._extended_shape()) if expand else values
