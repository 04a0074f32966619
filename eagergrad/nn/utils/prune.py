"""Pruning. A pruned parameter becomes `<name>_orig`, and `<name>` is its product with the buffer `<name>_mask`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad.nn.utils._pruning_methods import (  # noqa: F401
    BasePruningMethod,
    CustomFromMask,
    Identity,
    L1Unstructured,
    LnStructured,
    PruningContainer,
    RandomStructured,
    RandomUnstructured,
    _compute_norm,
    _compute_nparams_toprune,
    _find_hook,
    _validate_pruning_amount,
    _validate_pruning_amount_init,
    _validate_pruning_dim,
    _validate_structured_pruning,
)

if TYPE_CHECKING:
    from eagergrad.nn.modules._typing import ModuleT


def identity(module: ModuleT, name: str) -> ModuleT:
    """Set up the mask, and prune nothing."""
    Identity.apply(module, name)
    return module


def random_unstructured(module: ModuleT, name: str, amount: float) -> ModuleT:
    """Prune a number, or a fraction, of the remaining elements at random."""
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(module: ModuleT, name: str, amount: float, importance_scores: Tensor | None = None) -> ModuleT:
    """Prune the remaining elements whose values, or whose scores, have the least magnitude."""
    L1Unstructured.apply(module, name, amount, importance_scores)
    return module


def random_structured(module: ModuleT, name: str, amount: float, dim: int) -> ModuleT:
    """Prune a number, or a fraction, of the remaining slices along `dim` at random."""
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: ModuleT, name: str, amount: float, n: Any, dim: int, importance_scores: Tensor | None = None
) -> ModuleT:
    """Prune the remaining slices along `dim` whose values, or whose scores, have the least `n`-norm."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores)
    return module


def custom_from_mask(module: ModuleT, name: str, mask: Tensor) -> ModuleT:
    """Prune where `mask` is zero."""
    CustomFromMask.apply(module, name, mask)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Any, str]], pruning_method: Any, importance_scores: Any = None, **kwargs: Any
) -> None:
    """Prune these `(module, name)` pairs as one vector. `importance_scores` maps some of the pairs to scores."""
    if not isinstance(parameters, Iterable):
        raise TypeError("global_unstructured(): parameters is not an Iterable")
    if not isinstance(importance_scores, dict | None):
        raise TypeError("global_unstructured(): importance_scores must be of type dict")
    method = pruning_method(**kwargs)
    if method.PRUNING_TYPE != "unstructured":
        raise TypeError(
            'Only "unstructured" PRUNING_TYPE supported for the `pruning_method`. '
            f"Found method {pruning_method} of type {method.PRUNING_TYPE}"
        )
    tensors = {(module, name): getattr(module, name) for module, name in parameters}
    scores = [(importance_scores or {}).get(pair, tensor).flatten() for pair, tensor in tensors.items()]
    masks = [getattr(module, f"{name}_mask", eagergrad.ones_like(t)).flatten() for (module, name), t in tensors.items()]
    method._tensor_name = "all"
    whole = PruningContainer(method).compute_mask(eagergrad.cat(scores), eagergrad.cat(masks))
    for ((module, name), tensor), mask in zip(tensors.items(), whole.split([len(each) for each in masks]), strict=True):
        custom_from_mask(module, name, mask.view(tensor.shape))


def remove(module: ModuleT, name: str) -> ModuleT:
    """Make the pruning permanent: go back to one parameter, with the zeros in it."""
    key, method = _find_hook(module, name)
    if method is None:
        raise ValueError(f"Parameter '{name}' of module {module} has to be pruned before pruning can be removed")
    method.remove(module)
    del module._forward_pre_hooks[key]
    return module


def is_pruned(module: Any) -> bool:
    """Whether the module, or any inside it, has a pruned parameter."""
    hooks = (hook for each in module.modules() for hook in each._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)


_lazy.attach(globals())
