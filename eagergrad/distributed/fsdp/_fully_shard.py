"""`fully_shard`, and the class that it mixes into a module."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Set
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.distributed.device_mesh import DeviceMesh
from eagergrad.distributed.fsdp._unit import MixedPrecisionPolicy, Slot, Unit
from eagergrad.distributed.tensor import _whole_world
from eagergrad.nn import Module, ModuleDict, ModuleList


class FSDPModule:
    """What `fully_shard` adds to a module's class."""

    _fsdp_unit: Unit

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._fsdp_unit.run(super().__call__, args, kwargs)  # type: ignore[misc]

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        """`to_empty` gives values to parameters that were on the meta device. They are sharded module by module."""
        self.reshard()
        super()._apply(*args, **kwargs)  # type: ignore[misc]
        self._fsdp_unit.shard_parameters()
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        raise AssertionError("FSDP does not support deepcopy. Please use state dict for serialization.")

    def unshard(self) -> None:
        """Hold the whole values of this module's own parameters, for reading, until `reshard`. It is a collective."""
        unit = self._fsdp_unit
        unit.hold(unit.gather(unit.parameters()))

    def reshard(self) -> None:
        """Hold the shards again."""
        self._fsdp_unit.reshard()

    def set_reshard_after_forward(self, reshard_after_forward: bool, recurse: bool = True) -> None:
        """Change that argument of `fully_shard`, for this module or for all in it."""
        for module in self.modules() if recurse else [self]:  # type: ignore[attr-defined]
            if isinstance(module, FSDPModule):
                module._fsdp_unit.reshards = reshard_after_forward

    def _take_hint(self, *args: Any, **kwargs: Any) -> None:
        """A performance hint, which changes nothing: gradients are averaged in every backward pass."""

    set_requires_gradient_sync = set_reshard_after_backward = set_is_last_backward = _take_hint
    set_modules_to_forward_prefetch = set_modules_to_backward_prefetch = _take_hint


@functools.cache
def _sharded_class(cls: type) -> type:
    return type(f"FSDP{cls.__name__}", (FSDPModule, cls), {})


def _own_slots(module: Module) -> Iterator[Slot]:
    yield from ((module, name) for name, parameter in module._parameters.items() if parameter is not None)
    for child in module.children():
        if not isinstance(child, FSDPModule):
            yield from _own_slots(child)


def fully_shard(
    module: Any,
    *,
    mesh: DeviceMesh | None = None,
    reshard_after_forward: bool | None = None,
    mp_policy: MixedPrecisionPolicy = MixedPrecisionPolicy(),  # noqa: B008 (it is frozen)
    ignored_params: Set[Tensor] | None = None,
    **others: Any,
) -> Any:
    """Shard a module's parameters over the ranks, in place, and return it. Gradients and optimiser state follow.

    Calling the module gathers its parameters, and the backward pass averages their gradients. Apply this to the layers
    and then to the model, so that only one layer is whole at a time. Make the optimiser afterwards. Each rank keeps its
    part of its own values, so seed the ranks alike.

    Args:
        module: its parameters become `DTensor`s, except those that an earlier call took.
        mesh: a 1-D mesh, by default of all ranks.
        reshard_after_forward: free the whole parameters until the backward pass. By default all but the root do.
        mp_policy: the dtypes of the computation.
        ignored_params: parameters to leave as they are, whose gradients are not averaged.

    Example:
        >>> for layer in model.layers:  # doctest: +SKIP
        ...     fully_shard(layer)
        >>> optimizer = torch.optim.AdamW(fully_shard(model).parameters())  # doctest: +SKIP
    """
    if given := [name for name, value in others.items() if value is not None]:
        raise NotImplementedError(f"eagergrad lacks the argument '{given[0]}' of fully_shard")
    if not isinstance(module, Module):
        raise NotImplementedError(f"eagergrad lacks fully_shard of a {type(module).__name__}. Give it one module.")
    if isinstance(module, ModuleList | ModuleDict) and type(module).forward is Module.forward:
        raise ValueError(f"fully_shard does not support containers that do not implement forward: {module}")
    if isinstance(module, FSDPModule):
        raise AssertionError("fully_shard has already been applied to this module")
    slots: dict[int, list[Slot]] = {}
    for owner, name in _own_slots(module):
        slots.setdefault(id(owner._parameters[name]), []).append((owner, name))
    for ignored in ignored_params or ():
        slots.pop(id(ignored), None)
    inner = [each._fsdp_unit for each in module.modules() if isinstance(each, FSDPModule)]
    if any(id(reference()) in slots for unit in inner for reference in unit.originals):
        raise ValueError("A parameter is shared with a module that was sharded before. Shard both in one call.")
    accelerator = eagergrad.accelerator.current_accelerator()
    unit = Unit(list(slots.values()), mesh or _whole_world(accelerator.type if accelerator else "cpu"), mp_policy)
    unit.reshards = reshard_after_forward if reshard_after_forward is None else bool(reshard_after_forward)
    unit.shard_parameters()
    for each in inner:
        each.is_root = False
    module._fsdp_unit, module.__class__ = unit, _sharded_class(type(module))  # type: ignore[arg-type]
    return module


def register_fsdp_forward_method(module: Any, method_name: str) -> None:
    """Have another method, such as `generate`, gather the module's parameters as calling it does."""
    if isinstance(module, FSDPModule):
        if not hasattr(module, method_name):
            raise ValueError(f"{type(module)} does not have a method {method_name}")
        method = getattr(module, method_name)
        setattr(module, method_name, lambda *args, **kwargs: module._fsdp_unit.run(method, args, kwargs))
