"""How `Module.to` and its kin give a parameter its new values. By default they assign its `.data`."""

_overwrites = _swaps = False


def set_overwrite_module_params_on_conversion(value: bool) -> None:
    """Replace each parameter by a new one, which older references and optimisers do not see."""
    global _overwrites
    _overwrites = value


def get_overwrite_module_params_on_conversion() -> bool:
    """Whether parameters are replaced."""
    return _overwrites


def set_swap_module_params_on_conversion(value: bool) -> None:
    """Use `utils.swap_tensors`, in `load_state_dict` too. A parameter keeps its identity, even on the meta device."""
    global _swaps
    _swaps = value


def get_swap_module_params_on_conversion() -> bool:
    """Whether parameters are swapped."""
    return _swaps
