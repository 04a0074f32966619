"""The base class of optimisers: parameter groups, state, hooks and checkpoints."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad._autograd.hooks import HookTable, RemovableHandle, add_hook
from eagergrad.nn._gradients import clear_gradients
from eagergrad.optim import _internals

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict: TypeAlias = dict[str, Any]
_Hook: TypeAlias = Callable[..., Any]

_global_optimizer_pre_hooks: HookTable = OrderedDict()
_global_optimizer_post_hooks: HookTable = OrderedDict()


class _RequiredParameter:
    def __repr__(self) -> str:
        return "<required parameter>"


# As a default: every group must give this option itself.
required = _RequiredParameter()


def register_optimizer_step_pre_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook`, for every optimiser."""
    return add_hook(_global_optimizer_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_post_hook`, for every optimiser."""
    return add_hook(_global_optimizer_post_hooks, hook)


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def hooked_step(*args: Any, **kwargs: Any) -> Any:
        optimizer = args[0]
        optimizer._opt_called = True  # schedulers warn if they step first
        for hook in (*_global_optimizer_pre_hooks.values(), *optimizer._optimizer_step_pre_hooks.values()):
            returned = hook(optimizer, args, kwargs)
            if returned is not None:
                if not isinstance(returned, tuple) or len(returned) != 2:
                    raise RuntimeError(f"{hook} must return None or a tuple of (new_args, new_kwargs)")
                args, kwargs = returned
        loss = step(*args, **kwargs)
        for hook in (*optimizer._optimizer_step_post_hooks.values(), *_global_optimizer_post_hooks.values()):
            hook(optimizer, args, kwargs)
        return loss

    vars(hooked_step).update(hooked=True, _wrapped_by_lr_sched=True)  # PyTorch's marks for these two jobs
    return hooked_step


def _add(table: HookTable, hook: _Hook, prepend: bool) -> RemovableHandle:
    handle = add_hook(table, hook)
    table.move_to_end(handle.id, last=not prepend)
    return handle


class Optimizer:
    """The base class of optimisers.

    Subclasses define `step`, which reads `param_groups` and keeps what it needs in `state[param]`.

    Args:
        params: tensors, (name, tensor) pairs, or groups: dicts with a "params" entry and options of their own.
        defaults: the options of groups that give none.

    Example:
        >>> layer = nn.Linear(4, 2)
        >>> optimizer = torch.optim.SGD([{"params": [layer.weight]}, {"params": [layer.bias], "lr": 0.5}], lr=0.1)
        >>> [group["lr"] for group in optimizer.param_groups]
        [0.1, 0.5]
    """

    OptimizerPreHook: TypeAlias = _Hook
    OptimizerPostHook: TypeAlias = _Hook

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(
                "params argument given to the optimizer should be an iterable of Tensors or dicts, but got a Tensor"
            )
        self.defaults = defaults
        self.state: defaultdict[Any, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        self._prepare_hooks()
        given: list[Any] = list(params)
        if not given:
            raise ValueError("optimizer got an empty parameter list")
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def _prepare_hooks(self) -> None:
        self._optimizer_step_pre_hooks: HookTable = OrderedDict()
        self._optimizer_step_post_hooks: HookTable = OrderedDict()
        self._optimizer_state_dict_pre_hooks: HookTable = OrderedDict()
        self._optimizer_state_dict_post_hooks: HookTable = OrderedDict()
        self._optimizer_load_state_dict_pre_hooks: HookTable = OrderedDict()
        self._optimizer_load_state_dict_post_hooks: HookTable = OrderedDict()
        self._patch_step_function()

    profile_hook_step = staticmethod(_with_hooks)

    def _patch_step_function(self) -> None:
        if not getattr(type(self).step, "hooked", False):
            type(self).step = _with_hooks(type(self).step)  # type: ignore[method-assign]

    def _accelerator_graph_capture_health_check(self) -> None:
        """Libraries' optimisers call this to refuse a step inside a CUDA graph. None is ever captured here."""

    _cuda_graph_capture_health_check = _accelerator_graph_capture_health_check

    @staticmethod
    def _group_tensors_by_device_and_dtype(tensorlistlist: list[list[Any]], with_indices: bool = False) -> Any:
        return _internals.grouped(tensorlistlist, with_indices)

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_optimizer_step_pre_hooks" not in self.__dict__:
            self._prepare_hooks()

    def __repr__(self) -> str:
        groups = [
            f"\nParameter Group {number}\n"
            + "".join(f"    {key}: {group[key]}\n" for key in sorted(group) if key != "params")
            for number, group in enumerate(self.param_groups)
        ]
        return f"{type(self).__name__} ({''.join(groups)})"

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters. `closure`, if given, recomputes the loss and its gradients."""
        raise NotImplementedError

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, which `backward` would otherwise add to.

        Args:
            set_to_none: False fills them with zeros. A step skips a parameter only if its gradient is None.

        Example:
            >>> weight = nn.Parameter(torch.ones(2))
            >>> weight.sum().backward()
            >>> torch.optim.SGD([weight]).zero_grad()
            >>> weight.grad is None
            True
        """
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Start to optimise more parameters, with options of their own."""
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group must be a dict, but got {type(param_group)}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("optimizer parameters need to be organized in ordered collections, but got a set")
        given = [given] if isinstance(given, Tensor) else list(given)
        names = [each[0] for each in given if isinstance(each, tuple)]
        params = param_group["params"] = [each[1] if isinstance(each, tuple) else each for each in given]
        if names:
            if len(names) != len(params):
                raise ValueError("all optimizer params should be with/without names. Some param names are missing")
            param_group["param_names"] = names
        if self.param_groups and ("param_names" in param_group) != ("param_names" in self.param_groups[0]):
            raise ValueError(
                "all optimizer param groups should be with/without names. "
                f"cannot add param group {'with' if 'param_names' in param_group else 'without'} names to the optimizer"
            )
        self._check_new(params)
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"parameter group didn't specify a value of required optimization parameter {name}")
        self.param_groups.append(param_group)

    def _check_new(self, params: list[Any]) -> None:
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"optimizer can only optimize Tensors, but one of the params is {type(param).__name__}")
            if not (param.is_leaf or param.retains_grad or self.defaults.get("differentiable")):
                raise ValueError("can't optimize a non-leaf Tensor")
        if len(set(params)) != len(params):
            warnings.warn("optimizer contains a parameter group with duplicate parameters", stacklevel=4)
        if not set(params).isdisjoint(self._all_params()):
            raise ValueError("some parameters appear in more than one parameter group")

    def _all_params(self) -> list[Tensor]:
        return [param for group in self.param_groups for param in group["params"]]

    def state_dict(self) -> StateDict:
        """The state and the groups, with numbers in place of the parameters. Tensors are shared, not copied.

        Example:
            >>> layer = nn.Linear(4, 2)
            >>> saved = torch.optim.Adam(layer.parameters(), lr=0.5).state_dict()
            >>> list(saved), saved["param_groups"][0]["params"]
            (['state', 'param_groups'], [0, 1])
        """
        for hook in self._optimizer_state_dict_pre_hooks.values():
            hook(self)
        numbers = {id(param): number for number, param in enumerate(self._all_params())}
        state = {numbers[id(key)] if isinstance(key, Tensor) else key: value for key, value in self.state.items()}
        groups = [
            {key: value for key, value in group.items() if key != "params"}
            | {"params": [numbers[id(param)] for param in group["params"]]}
            for group in self.param_groups
        ]
        return self._edited_by(self._optimizer_state_dict_post_hooks, {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Take on saved state and options. Parameters are matched by their order.

        Example:
            >>> layer = nn.Linear(4, 2)
            >>> resumed = torch.optim.Adam(layer.parameters())
            >>> resumed.load_state_dict(torch.optim.Adam(layer.parameters(), lr=0.5).state_dict())
            >>> resumed.param_groups[0]["lr"]
            0.5
        """
        state_dict = self._edited_by(self._optimizer_load_state_dict_pre_hooks, dict(state_dict))
        groups = copy.deepcopy(state_dict["param_groups"])
        if len(groups) != len(self.param_groups):
            raise ValueError("loaded state dict has a different number of parameter groups")
        params: dict[Any, Tensor] = {}
        for saved, current in zip(groups, self.param_groups, strict=True):
            if len(saved["params"]) != len(current["params"]):
                raise ValueError(
                    "loaded state dict contains a parameter group that doesn't match the size of optimizer's group"
                )
            params.update(zip(saved["params"], current["params"], strict=True))
            saved["params"] = current["params"]
            if "param_names" in current:
                saved.setdefault("param_names", current["param_names"])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = _placed_like(params[key], value) if key in params else value
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in self._optimizer_load_state_dict_post_hooks.values():
            hook(self)

    def _edited_by(self, hooks: HookTable, state_dict: StateDict) -> StateDict:
        for hook in hooks.values():
            replacement = hook(self, state_dict)
            if replacement is not None:
                state_dict = replacement
        return state_dict

    def register_step_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step; it may return new `(args, kwargs)`."""
        return add_hook(self._optimizer_step_pre_hooks, hook)

    def register_step_post_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return add_hook(self._optimizer_step_post_hooks, hook)

    def register_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before `state_dict`."""
        return _add(self._optimizer_state_dict_pre_hooks, hook, prepend)

    def register_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` after `state_dict`; it may return another."""
        return _add(self._optimizer_state_dict_post_hooks, hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading; it may return another."""
        return _add(self._optimizer_load_state_dict_pre_hooks, hook, prepend)

    def register_load_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return _add(self._optimizer_load_state_dict_post_hooks, hook, prepend)


def _placed_like(param: Tensor, state: Any) -> Any:
    """Saved state on the parameter's device and, unless it counts steps, in its dtype."""
    from eagergrad.utils import _pytree  # most programs load no state

    def placed(path: tuple[Any, ...], value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        keeps_dtype = path[-1:] == (_pytree.MappingKey("step"),) or not param.is_floating_point()
        return value.to(device=param.device, dtype=value.dtype if keeps_dtype else param.dtype)

    with eagergrad.no_grad():
        return _pytree.tree_map_with_path(placed, state)


_lazy.attach(globals(), dict.fromkeys(_internals.NAMES, _internals.__name__))
