"""The ways of choosing what to prune. Each is also the forward pre-hook that applies its mask."""

from __future__ import annotations

import abc
import numbers
from collections.abc import Iterator
from typing import Any

import eagergrad
from eagergrad import Tensor


def _validate_pruning_amount_init(amount: Any) -> None:
    if not isinstance(amount, numbers.Real):
        raise TypeError(f"Invalid type for amount: {amount}. Must be int or float.")
    if amount < 0 or (not isinstance(amount, numbers.Integral) and not amount <= 1):
        raise ValueError(f"amount={amount} should either be a float in the range [0, 1] or a non-negative integer")


def _validate_pruning_amount(amount: Any, tensor_size: int) -> None:
    if isinstance(amount, numbers.Integral) and int(amount) > tensor_size:
        raise ValueError(f"amount={amount} should be smaller than the number of parameters to prune={tensor_size}")


def _compute_nparams_toprune(amount: Any, tensor_size: int) -> int:
    return int(amount) if isinstance(amount, numbers.Integral) else round(amount * tensor_size)


def _validate_structured_pruning(t: Tensor) -> None:
    if t.ndim <= 1:
        raise ValueError(
            "Structured pruning can only be applied to multidimensional tensors. "
            f"Found tensor of shape {t.shape} with {t.ndim} dims"
        )


def _validate_pruning_dim(t: Tensor, dim: int) -> None:
    if not -t.ndim <= dim < t.ndim:
        raise IndexError(f"Invalid index {dim} for tensor of size {t.shape}")


def _other_dims(t: Tensor, dim: int) -> list[int]:
    return [each for each in range(t.ndim) if each != dim % t.ndim]


def _compute_norm(t: Tensor, n: Any, dim: int) -> Tensor:
    return eagergrad.norm(t, p=n, dim=_other_dims(t, dim))


def _find_hook(module: Any, name: str) -> tuple[Any, Any]:
    """The key and the method of the hook that prunes this tensor, or two Nones."""
    hooks = module._forward_pre_hooks.items()
    found = ((key, hook) for key, hook in hooks if isinstance(hook, BasePruningMethod) and hook._tensor_name == name)
    return next(found, (None, None))


def _scores(t: Tensor, importance_scores: Tensor | None) -> Tensor:
    if importance_scores is not None and importance_scores.shape != t.shape:
        raise AssertionError(f"importance_scores should have the same shape as the pruned tensor, {t.shape}")
    return t if importance_scores is None else importance_scores


class BasePruningMethod(abc.ABC):
    """Subclasses define `compute_mask`, and set `PRUNING_TYPE` to "unstructured", "structured" or "global"."""

    _tensor_name: str

    def __call__(self, module: Any, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    @abc.abstractmethod
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask`, with more zeros where the scores in `t` call for them."""

    def apply_mask(self, module: Any) -> Tensor:
        """The module's original tensor times its mask."""
        original = getattr(module, f"{self._tensor_name}_orig")
        return getattr(module, f"{self._tensor_name}_mask").to(original.dtype) * original

    @classmethod
    def apply(cls, module: Any, name: str, *args: Any, importance_scores: Tensor | None = None, **kwargs: Any) -> Any:
        """Prune with `cls(*args, **kwargs)`, on top of any earlier pruning. Returns the module's new hook."""
        method = cls(*args, **kwargs)
        method._tensor_name = name
        (key, earlier), tensor = _find_hook(module, name), getattr(module, name)
        if earlier is None:
            if name not in module._parameters:
                raise TypeError(f"Only a parameter can be pruned, and '{name}' is not one")
            mask = method.compute_mask(_scores(tensor, importance_scores), default_mask=eagergrad.ones_like(tensor))
            module.register_parameter(f"{name}_orig", tensor)
            del module._parameters[name]
        else:
            method = PruningContainer(*(earlier if isinstance(earlier, PruningContainer) else [earlier]), method)
            earlier_mask = getattr(module, f"{name}_mask").detach().clone(memory_format=eagergrad.contiguous_format)
            mask = method.compute_mask(_scores(tensor, importance_scores), default_mask=earlier_mask)
            del module._forward_pre_hooks[key]
        module.register_buffer(f"{name}_mask", mask)
        module.register_forward_pre_hook(method)
        method(module, ())
        return method

    def prune(self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None) -> Tensor:
        """A pruned copy of a tensor."""
        start = eagergrad.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(_scores(t, importance_scores), default_mask=start)

    def remove(self, module: Any) -> None:
        """Make the pruned values the parameter's own. `prune.remove` also takes the hook away."""
        name, pruned = self._tensor_name, self.apply_mask(module)
        original = module._parameters.pop(f"{name}_orig")
        original.data = pruned.data
        del module._buffers[f"{name}_mask"]
        setattr(module, name, original)


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in order. The last one chooses among what the others left."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[Any, ...] = ()
        if args:
            self._tensor_name = args[0]._tensor_name
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod | None) -> None:
        if method is not None and not isinstance(method, BasePruningMethod):
            raise TypeError(f"{type(method)} is not a BasePruningMethod subclass")
        if method is not None and method._tensor_name != self._tensor_name:
            raise ValueError(
                f"Can only add pruning methods acting on the parameter named '{self._tensor_name}' to "
                f"PruningContainer {self}. Found '{method._tensor_name}'"
            )
        self._pruning_methods += (method,)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> Any:
        return self._pruning_methods[idx]

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        method, mask = self[-1], default_mask.to(t.dtype, copy=True)
        left: Any = ...
        if method.PRUNING_TYPE == "unstructured":
            left = mask == 1
        elif method.PRUNING_TYPE == "structured":
            _validate_structured_pruning(t)
            _validate_pruning_dim(t, method.dim)
            left = (*[slice(None)] * (method.dim % t.ndim), mask.sum(_other_dims(t, method.dim)) != 0)
        elif method.PRUNING_TYPE != "global":
            raise ValueError(f"Unrecognized PRUNING_TYPE {method.PRUNING_TYPE}")
        mask[left] = method.compute_mask(t[left], default_mask=default_mask[left]).to(mask.dtype)
        return mask


class Identity(BasePruningMethod):
    """Prunes nothing, but sets up the mask."""

    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.mask.shape != default_mask.shape:
            raise AssertionError(f"The mask's shape {self.mask.shape} must be the tensor's, {default_mask.shape}")
        return default_mask * self.mask.to(default_mask.dtype)


class _ByAmount(BasePruningMethod):
    """Prunes the lowest ranked elements or slices: `amount` of them if it is an int, and else that fraction."""

    def __init__(self, amount: float) -> None:
        _validate_pruning_amount_init(amount)
        self.amount = amount

    @abc.abstractmethod
    def _ranks(self, t: Tensor) -> Tensor: ...

    def _kept(self, t: Tensor, size: int) -> Tensor:
        count = _compute_nparams_toprune(self.amount, size)
        _validate_pruning_amount(count, size)
        kept = eagergrad.ones(size, dtype=eagergrad.bool, device=t.device)
        if count:
            kept[self._ranks(t.detach()).flatten().to(t.device).topk(count, largest=False).indices] = False
        return kept


class _Unstructured(_ByAmount):
    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask.contiguous() * self._kept(t, t.numel()).view(t.shape)


class _Structured(_ByAmount):
    PRUNING_TYPE = "structured"
    dim: int

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        _validate_structured_pruning(t)
        _validate_pruning_dim(t, self.dim)
        kept = self._kept(t, t.shape[self.dim])
        return default_mask * kept.view(-1, *[1] * (t.ndim - 1 - self.dim % t.ndim))


class RandomUnstructured(_Unstructured):
    """Prunes elements at random."""

    def _ranks(self, t: Tensor) -> Tensor:
        return -eagergrad.rand_like(t)


class L1Unstructured(_Unstructured):
    """Prunes the elements of least magnitude."""

    def _ranks(self, t: Tensor) -> Tensor:
        return t.abs()

    @classmethod
    def apply(cls, module: Any, name: str, amount: float, importance_scores: Tensor | None = None) -> Any:  # type: ignore[override]
        return super().apply(module, name, amount=amount, importance_scores=importance_scores)


class RandomStructured(_Structured):
    """Prunes slices along `dim` at random."""

    def __init__(self, amount: float, dim: int = -1) -> None:
        super().__init__(amount)
        self.dim = dim

    def _ranks(self, t: Tensor) -> Tensor:
        return eagergrad.rand(t.shape[self.dim])


class LnStructured(_Structured):
    """Prunes the slices along `dim` that have the least `n`-norm."""

    def __init__(self, amount: float, n: Any, dim: int = -1) -> None:
        super().__init__(amount)
        self.n, self.dim = n, dim

    def _ranks(self, t: Tensor) -> Tensor:
        return _compute_norm(t, self.n, self.dim)

    @classmethod
    def apply(  # type: ignore[override]
        cls, module: Any, name: str, amount: float, n: Any, dim: int, importance_scores: Tensor | None = None
    ) -> Any:
        return super().apply(module, name, amount=amount, n=n, dim=dim, importance_scores=importance_scores)
