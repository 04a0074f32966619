"""Scripts import this for an export that they offer as an option. eagergrad lacks the export."""

from eagergrad import _lazy


def is_in_onnx_export() -> bool:
    """Always false."""
    return False


__getattr__ = _lazy.attribute_loader(__name__)
