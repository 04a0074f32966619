"""PyTorch's fast path for Transformers. Here it only decides whether `TransformerEncoder` zeroes its padding."""

from eagergrad import _lazy

_enabled = True


def get_fastpath_enabled() -> bool:
    """What `set_fastpath_enabled` last set."""
    return _enabled


def set_fastpath_enabled(value: bool) -> None:
    """With False, inference computes the padded positions as training does."""
    global _enabled
    _enabled = bool(value)


_lazy.attach(globals())
