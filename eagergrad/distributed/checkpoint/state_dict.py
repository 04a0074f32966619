"""The state of a model and its optimisers under the plain model's names, whether it is wrapped, sharded or neither."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

from eagergrad import Tensor, _lazy
from eagergrad.distributed import _objects, _shards, _world
from eagergrad.distributed.tensor import DTensor, _marked
from eagergrad.nn import Module
from eagergrad.nn.modules._state_dict import _IncompatibleKeys
from eagergrad.nn.parallel.distributed import DistributedDataParallel
from eagergrad.optim import Optimizer
from eagergrad.utils._pytree import tree_map_only

__all__ = [
    "StateDictOptions", "get_model_state_dict", "get_optimizer_state_dict", "get_state_dict", "set_model_state_dict",
    "set_optimizer_state_dict", "set_state_dict",
]  # fmt: skip

_State = dict[str, Any]
_Optimizers = Optimizer | Iterable[Optimizer]


@dataclasses.dataclass(kw_only=True)
class StateDictOptions:
    """How to get or set a state.

    Args:
        full_state_dict: get whole tensors in place of `DTensor`s.
        cpu_offload: get them on the CPU. With `full_state_dict`, only rank 0 gets any.
        ignore_frozen_params: leave out the parameters that do not require grad.
        strict: as in `load_state_dict`.
        broadcast_from_rank0: set every rank from the whole state that rank 0 gives.
    """

    full_state_dict: bool = False
    cpu_offload: bool = False
    ignore_frozen_params: bool = False
    strict: bool = True
    broadcast_from_rank0: bool = False


def _plain_name(model: Module, key: str) -> str:
    kept, module = [], model
    for part in key.split("."):
        if part != "_orig_mod" and not (part == "module" and isinstance(module, DistributedDataParallel)):
            kept.append(part)
        module = module._modules.get(part, module)
    return ".".join(kept)


def _exported(state: _State, options: StateDictOptions) -> _State:
    is_left_out = options.full_state_dict and options.cpu_offload and _world.is_initialized() and _world.get_rank()

    def export(tensor: Tensor) -> Tensor | None:
        if isinstance(tensor, DTensor):
            if not options.full_state_dict:
                return tensor
            tensor = tensor.full_tensor()
        return None if is_left_out else tensor.cpu() if options.cpu_offload else tensor

    exported = tree_map_only(Tensor, export, state)
    return {} if is_left_out else exported


def _received(state: _State, options: StateDictOptions) -> _State:
    if not options.broadcast_from_rank0:
        return state
    if not options.full_state_dict:
        raise ValueError("full_state_dict must be True when broadcast_from_rank0 is True.")
    return _objects.exchange(_world.member_of(None), "broadcast_from_rank0", state, root=0)[0]


def _laid_out_as(target: Any, value: Any) -> Any:
    is_whole = isinstance(value, Tensor) and not isinstance(value, DTensor)
    if is_whole and isinstance(target, DTensor) and value.shape == target.shape:
        return _marked(_shards.own_share(value, _shards.sharding_of(target)))
    return value


def get_model_state_dict(model: Module, *, options: StateDictOptions | None = None) -> _State:
    """`model.state_dict()`, without the prefixes of wrappers. Every rank must call it.

    Example:
        >>> state = get_model_state_dict(model, options=StateDictOptions(full_state_dict=True))  # doctest: +SKIP
    """
    options = options or StateDictOptions()
    frozen = {name for name, each in model.named_parameters(remove_duplicate=False) if not each.requires_grad}
    left_out = frozen if options.ignore_frozen_params else ()
    state = {_plain_name(model, key): value for key, value in model.state_dict().items() if key not in left_out}
    return _exported(state, options)


def set_model_state_dict(
    model: Module, model_state_dict: _State, *, options: StateDictOptions | None = None
) -> _IncompatibleKeys:
    """Load what `get_model_state_dict` gave, whole or sharded. It returns the missing and the unexpected keys."""
    options, own = options or StateDictOptions(), model.state_dict()
    keys = {_plain_name(model, key): key for key in own}
    state = {keys.get(name, name): value for name, value in _received(model_state_dict, options).items()}
    is_empty = any(isinstance(each, Tensor) and each.is_meta for each in own.values())
    state = {key: _laid_out_as(own.get(key), value) for key, value in state.items()}
    outcome = model.load_state_dict(state, options.strict, assign=is_empty)
    if is_empty:
        model._apply(lambda tensor: tensor)  # which shards the tensors that it has adopted
    return outcome


def _listed(optimizers: _Optimizers) -> list[Optimizer]:
    return [optimizers] if isinstance(optimizers, Optimizer) else list(optimizers)


def _named_parameters(model: Module, optimizer: Optimizer) -> dict[str, Tensor]:
    """In the order in which the optimiser numbers them."""
    names = {id(each): _plain_name(model, name) for name, each in model.named_parameters()}
    return {names[id(each)]: each for group in optimizer.param_groups for each in group["params"]}


def get_optimizer_state_dict(
    model: Module, optimizers: _Optimizers, *, options: StateDictOptions | None = None
) -> _State:
    """The state of one or several optimisers, with the parameters' names in place of numbers."""
    merged: _State = {"state": {}, "param_groups": []}
    for optimizer in _listed(optimizers):
        names, own = list(_named_parameters(model, optimizer)), optimizer.state_dict()
        merged["state"] |= {names[number]: entry for number, entry in own["state"].items()}
        merged["param_groups"] += [g | {"params": [names[n] for n in g["params"]]} for g in own["param_groups"]]
    return _exported(merged, options or StateDictOptions())


def set_optimizer_state_dict(
    model: Module, optimizers: _Optimizers, optim_state_dict: _State, *, options: StateDictOptions | None = None
) -> None:
    """Load what `get_optimizer_state_dict` gave, whole or sharded."""
    saved = _received(optim_state_dict, options or StateDictOptions())
    for optimizer in _listed(optimizers):
        parameters = _named_parameters(model, optimizer)
        numbers = {name: number for number, name in enumerate(parameters)}
        state = {
            numbers[name]: {key: _laid_out_as(parameters[name], value) for key, value in entry.items()}
            for name, entry in saved["state"].items()
            if name in numbers
        }
        groups = [group for group in saved["param_groups"] if numbers.keys() >= set(group["params"])]
        groups = [group | {"params": sorted(numbers[name] for name in group["params"])} for group in groups]
        optimizer.load_state_dict({"state": state, "param_groups": groups})


def get_state_dict(
    model: Module, optimizers: _Optimizers, *, options: StateDictOptions | None = None
) -> tuple[_State, _State]:
    """The results of `get_model_state_dict` and `get_optimizer_state_dict`."""
    return get_model_state_dict(model, options=options), get_optimizer_state_dict(model, optimizers, options=options)


def set_state_dict(
    model: Module,
    optimizers: _Optimizers,
    *,
    model_state_dict: _State,
    optim_state_dict: _State,
    options: StateDictOptions | None = None,
) -> _IncompatibleKeys:
    """`set_optimizer_state_dict` and `set_model_state_dict`, whose result it returns."""
    set_optimizer_state_dict(model, optimizers, optim_state_dict, options=options)
    return set_model_state_dict(model, model_state_dict, options=options)


_lazy.attach(globals())
