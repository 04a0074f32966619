"""A Module as a function of its parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.nn import Module
from eagergrad.nn.modules.batchnorm import _BatchNorm

_ABSENT = object()


def _merged(given: Any) -> dict[str, Any]:
    parts = [given] if isinstance(given, Mapping) else given
    if not isinstance(parts, Sequence) or not all(isinstance(part, Mapping) for part in parts):
        raise ValueError(
            f"Expected parameter_and_buffer_dicts to be a dict, or a list/tuple of dicts, but got {type(given)}"
        )
    merged: dict[str, Any] = {}
    for part in parts:
        if shared := sorted(merged.keys() & part.keys()):
            raise ValueError(f"{shared} appeared in multiple dictionaries; behavior of functional call is ambiguous")
        merged |= part
    for name, value in merged.items():
        if value is not None and not isinstance(value, Tensor):
            raise TypeError(f"`{name}` is given a {type(value).__name__}, which is not an instance of torch.Tensor")
    return merged


def _with_ties(own: Mapping[str, Tensor], given: dict[str, Any]) -> dict[str, Any]:
    """A value for one name of a shared tensor is the value for all its names."""
    names: dict[int, list[str]] = {}
    for name, tensor in own.items():
        names.setdefault(id(tensor), []).append(name)
    tied = dict(given)
    for group in names.values():
        values = [given[name] for name in group if name in given]
        if any(value is not values[0] for value in values):
            raise ValueError(
                f"functional_call got multiple values for keys {sorted(group)}, which are tied. "
                "Consider using tie_weights=False"
            )
        if values:
            tied |= dict.fromkeys(group, values[0])
    return tied


def _table(module: Module, name: str) -> tuple[dict[str, Any], str]:
    path, _, attribute = name.rpartition(".")
    owner = module.get_submodule(path)
    tables = (table for table in (owner._parameters, owner._buffers) if attribute in table)
    return next(tables, vars(owner)), attribute


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call the module with these tensors in place of its own, which makes it a function of its weights.

    Args:
        parameter_and_buffer_dicts: tensors by their dotted names, or a tuple of such dicts.
        args, kwargs: the module's arguments. `args` is a tuple, or else the only one.
        tie_weights: a tensor given for one name of a shared weight serves for its other names too.
        strict: the names must be exactly all of the module's own.

    Example:
        >>> weights = {"weight": torch.ones(1, 2), "bias": torch.zeros(1)}
        >>> torch.func.functional_call(nn.Linear(2, 1), weights, torch.tensor([3., 4.]))
        tensor([7.])
    """
    own = dict(module.named_parameters(remove_duplicate=False)) | dict(module.named_buffers(remove_duplicate=False))
    given = _merged(parameter_and_buffer_dicts)
    values = _with_ties(own, given) if tie_weights else given
    if strict and values.keys() != own.keys():
        problems = {"Unexpected": values.keys() - own.keys(), "Missing": own.keys() - values.keys()}
        lines = [
            f"\n\t{kind} key(s): {', '.join(map(repr, sorted(names)))}." for kind, names in problems.items() if names
        ]
        raise RuntimeError(f"Error(s) in reparametrizing for {module._get_name()}:{''.join(lines)}")
    places = {name: _table(module, name) for name in values}
    originals = [(table, attribute, table.get(attribute, _ABSENT)) for table, attribute in places.values()]
    try:
        for name, (table, attribute) in places.items():
            table[attribute] = values[name]
        return module(*(() if args is None else args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
    finally:
        if isinstance(parameter_and_buffer_dicts, dict):  # `self.count = self.count + 1` reaches the caller
            parameter_and_buffer_dicts.update({name: places[name][0].get(places[name][1]) for name in given})
        for table, attribute, original in originals:
            if original is _ABSENT:
                table.pop(attribute, None)
            else:
                table[attribute] = original


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like modules, each stacked along a new first dim, for `vmap`."""
    if not models:
        raise RuntimeError("stack_module_state: Expected at least one model, got 0.")
    if len({model.training for model in models}) > 1:
        raise RuntimeError("stack_module_state: Expected all models to have the same training/eval mode.")
    if len(set(map(type, models))) > 1:
        raise RuntimeError("stack_module_state: Expected all models to be of the same class.")

    def stacked(tables: list[dict[str, Any]]) -> dict[str, Tensor]:
        result = {}
        for name in tables[0]:
            flags = {table[name].requires_grad for table in tables}
            if len(flags) > 1:
                raise RuntimeError(f"Expected {name} from each model to have the same .requires_grad")
            result[name] = eagergrad.stack([table[name].detach() for table in tables]).requires_grad_(flags.pop())
        return result

    return stacked([dict(m.named_parameters()) for m in models]), stacked([dict(m.named_buffers()) for m in models])


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Make every batch norm stop keeping running statistics, which `vmap` could not update."""
    for module in root.modules():
        if isinstance(module, _BatchNorm):
            module.running_mean = module.running_var = module.num_batches_tracked = None
            module.track_running_stats = False
    return root
