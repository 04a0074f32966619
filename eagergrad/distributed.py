"""What scripts import in case they are launched on several processes. There are no process groups."""

from typing import Any as _Any

from eagergrad import _lazy


def is_available() -> bool:
    """Always false."""
    return False


def is_initialized() -> bool:
    """Always false."""
    return False


def init_process_group(*args: _Any, **kwargs: _Any) -> None:
    """Can be imported, but not called."""
    raise NotImplementedError("eagergrad lacks torch.distributed.init_process_group")


def destroy_process_group(*args: _Any, **kwargs: _Any) -> None:
    """Can be imported, but not called."""
    raise NotImplementedError("eagergrad lacks torch.distributed.destroy_process_group")


__getattr__ = _lazy.attribute_loader(__name__)
