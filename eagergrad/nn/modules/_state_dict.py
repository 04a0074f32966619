"""The methods of `Module` that save and load its tensors by name."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from eagergrad import Tensor, __future__, no_grad
from eagergrad._autograd.hooks import HookTable, RemovableHandle, add_hook
from eagergrad._backend.callers import caller_level
from eagergrad.nn.modules._conversion import load_by_swapping
from eagergrad.nn.parameter import Parameter

_EXTRA_STATE_KEY_SUFFIX = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def _call_for_its_edits(hook: Callable[..., Any], *args: Any) -> None:
    if hook(*args) is not None:
        raise RuntimeError("state_dict post-hook must return None")


def _call_without_module(hook: Callable[..., Any], module: Any, *args: Any) -> None:
    """Models that earlier releases pickled name this in place of a `_WrappedHook`."""
    hook(*args)


class _WrappedHook:
    """A hook that runs before a module loads, with the name and the attributes that it has in PyTorch's pickles."""

    def __init__(self, hook: Callable[..., Any]) -> None:
        self.hook, self.with_module = hook, False

    def __call__(self, module: Any, *args: Any) -> Any:
        return self.hook(module, *args) if self.with_module else self.hook(*args)


class StateDictMethods:
    _version = 1  # saved in the metadata, so that a subclass can convert older checkpoints
    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]
    _state_dict_hooks: HookTable
    _state_dict_pre_hooks: HookTable
    _load_state_dict_pre_hooks: HookTable
    _load_state_dict_post_hooks: HookTable

    def get_extra_state(self) -> Any:
        """Override this, and `set_extra_state`, to keep any other object in the state dict."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Receives what `get_extra_state` returned."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state()")

    def register_state_dict_pre_hook(self, hook: Callable[..., None]) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before this module is saved."""
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Callable[..., None]) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, local_metadata)` after this module is saved. It may edit the dict."""
        return add_hook(self._state_dict_hooks, partial(_call_for_its_edits, hook))

    def _register_state_dict_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return add_hook(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: Callable[..., None]) -> RemovableHandle:
        """Before this module loads, call `hook(module, ...)` with the arguments of `_load_from_state_dict`."""
        return add_hook(self._load_state_dict_pre_hooks, hook)

    def _register_load_state_dict_pre_hook(self, hook: Callable[..., Any], with_module: bool = False) -> Any:
        return add_hook(self._load_state_dict_pre_hooks, hook if with_module else _WrappedHook(hook))

    def register_load_state_dict_post_hook(self, hook: Callable[..., None]) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after this module and its children load. It may edit the lists."""
        return add_hook(self._load_state_dict_post_hooks, hook)

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> dict[str, Any]:
        """Parameters and persistent buffers by their dotted names.

        They share values with the module, so later training changes them. For a snapshot, take a `copy.deepcopy`.

        Args:
            destination: a dict to add them to.
            prefix: goes before every name.
            keep_vars: give the parameters themselves, in place of detached tensors.

        Example:
            >>> list(nn.Linear(4, 2).state_dict())
            ['weight', 'bias']
        """
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        metadata = {"version": self._version}
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]] = metadata
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in self._state_dict_hooks.values():
            replacement = hook(self, destination, prefix, metadata)
            if replacement is not None:
                destination = replacement
        return destination

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy values into the parameters and buffers, by name. Returns the missing and the unexpected keys.

        Args:
            state_dict: tensors by their dotted names. A wrong shape raises.
            strict: raise if a key is missing or unexpected.
            assign: adopt the tensors, with their dtypes and devices, in place of copying. Make the optimiser later.

        Example:
            >>> layer = nn.Linear(4, 2)
            >>> layer.load_state_dict(nn.Linear(4, 2).state_dict())
            <All keys matched successfully>
            >>> layer.load_state_dict({"bias": torch.zeros(2)}, strict=False).missing_keys
            ['weight']
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"Expected state_dict to be dict-like, got {type(state_dict)}.")
        keys = _IncompatibleKeys([], [])
        errors: list[str] = []
        metadata = getattr(state_dict, "_metadata", None) or {}

        def load(module: StateDictMethods, entries: dict[str, Any], prefix: str) -> None:
            local = {**metadata.get(prefix[:-1], {}), **({"assign_to_params_buffers": True} if assign else {})}
            module._load_from_state_dict(entries, prefix, local, True, *keys, errors)
            for name, child in module._modules.items():
                if child is not None:
                    below = f"{prefix}{name}."
                    load(child, {key: value for key, value in entries.items() if key.startswith(below)}, below)
            for hook in module._load_state_dict_post_hooks.values():
                if hook(module, keys) is not None:
                    raise AssertionError("load_state_dict post hooks are not expected to return new values")

        load(self, OrderedDict(state_dict), "")
        for kind, names in (("Unexpected", keys.unexpected_keys), ("Missing", keys.missing_keys)):
            if strict and names:
                listed = ", ".join(f'"{name}"' for name in names)
                errors.insert(0, f"{kind} key(s) in state_dict: {listed}. ")
        if errors:
            raise RuntimeError("\n\t".join([f"Error(s) in loading state_dict for {type(self).__name__}:", *errors]))
        return keys

    def _own_state(self) -> dict[str, Tensor]:
        buffers = {name: each for name, each in self._buffers.items() if name not in self._non_persistent_buffers_set}
        return {name: tensor for name, tensor in {**self._parameters, **buffers}.items() if tensor is not None}

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in self._own_state().items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if type(self).get_extra_state is not StateDictMethods.get_extra_state:
            destination[prefix + _EXTRA_STATE_KEY_SUFFIX] = self.get_extra_state()

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own tensors, not its children's."""
        for hook in self._load_state_dict_pre_hooks.values():
            hook(self, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)
        expected = list(self._own_state())
        if type(self).set_extra_state is not StateDictMethods.set_extra_state:
            expected.append(_EXTRA_STATE_KEY_SUFFIX)
        assign = local_metadata.get("assign_to_params_buffers", False)
        for name in expected:
            key = prefix + name
            if key not in state_dict:
                missing_keys.extend([key] if strict else [])
            elif name == _EXTRA_STATE_KEY_SUFFIX:
                self.set_extra_state(state_dict[key])
            elif error := self._load_tensor(name, key, state_dict[key], assign):
                error_msgs.append(error)
        for key in state_dict if strict else ():
            name, dot, _ = key.removeprefix(prefix).partition(".")
            if key.startswith(prefix) and name not in (self._modules if dot else expected):
                unexpected_keys.append(key)

    @no_grad()
    def _load_tensor(self, name: str, key: str, source: Any, assign: bool) -> str | None:
        """Returns what went wrong, if anything did."""
        target = self._parameters[name] if name in self._parameters else self._buffers[name]
        failed = f'While copying the parameter named "{key}"'
        if not isinstance(source, Tensor):
            return f"{failed}, expected torch.Tensor or Tensor-like object from checkpoint but received {type(source)}"
        if target.ndim == 0 and source.size() == (1,):  # how checkpoints held scalars before there were 0-dim tensors
            source = source[0]
        if source.size() != target.size():
            return (
                f"size mismatch for {key}: copying a param with shape {source.size()} from checkpoint, "
                f"the shape in current model is {target.size()}."
            )
        if target.is_meta and not source.is_meta and not assign:
            warnings.warn(
                f"for {key}: copying from a non-meta parameter in the checkpoint to a meta parameter in the current "
                "model, which is a no-op. Pass `assign=True` to adopt the checkpoint's tensors.",
                stacklevel=caller_level(),
            )
        try:
            if __future__._swaps:
                load_by_swapping(target, source, assign)
            elif not assign:
                target.copy_(source)
            elif isinstance(target, Parameter):
                parameter = source if isinstance(source, Parameter) else Parameter(source, requires_grad=False)
                setattr(self, name, parameter.requires_grad_(target.requires_grad))
            else:
                setattr(self, name, source)
        except (RuntimeError, TypeError) as error:
            return f"{failed}, an exception occurred : {error.args}."
        return None
