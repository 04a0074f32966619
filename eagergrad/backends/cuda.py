"""The precision of matrix products on a GPU, and the choice of attention kernels."""

from collections import abc as _abc

from eagergrad import _lazy
from eagergrad._backend import devices as _devices
from eagergrad._backend import settings as _settings
from eagergrad.backends import _flags


def is_built() -> bool:
    """Whether JAX finds a GPU."""
    return bool(_devices.available("cuda"))


class _Matmul:
    """`allow_tf32` and `fp32_precision` are views of `set_float32_matmul_precision`. The others are only hints."""

    __slots__ = (
        "allow_bf16_reduced_precision_reduction", "allow_fp16_accumulation", "allow_fp16_reduced_precision_reduction",
    )  # fmt: skip

    def __init__(self) -> None:
        self.allow_bf16_reduced_precision_reduction = self.allow_fp16_reduced_precision_reduction = True
        self.allow_fp16_accumulation = False

    @property
    def allow_tf32(self) -> bool:
        return _settings.get_float32_matmul_precision() != "highest"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        _settings.set_float32_matmul_precision("high" if allowed else "highest")

    fp32_precision = _flags.fp32_precision("matmul")


def _hint() -> tuple[_abc.Callable[[bool], None], _abc.Callable[[], bool]]:
    current = True

    def enable(enabled: bool) -> None:
        """A performance hint without effect here: attention has one kernel."""
        nonlocal current
        current = bool(enabled)

    return enable, lambda: current


matmul = _Matmul()
enable_cudnn_sdp, cudnn_sdp_enabled = _hint()
enable_flash_sdp, flash_sdp_enabled = _hint()
enable_math_sdp, math_sdp_enabled = _hint()
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = _hint()

__getattr__ = _lazy.attribute_loader(__name__)
