"""The precision of matrix products on a GPU, and the choice of attention kernels."""

import contextlib as _contextlib
from collections import abc as _abc
from typing import TYPE_CHECKING

from eagergrad import _lazy
from eagergrad._backend import devices as _devices
from eagergrad._backend import settings as _settings
from eagergrad._ops.nn import attention_backends as _attention_backends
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


def _switch(backend: str) -> tuple[_abc.Callable[[bool], None], _abc.Callable[[], bool]]:
    def enable(enabled: bool) -> None:
        """Allow or forbid this kernel of attention, on every device. `nn.attention.sdpa_kernel` lists them."""
        _attention_backends.set_enabled(backend, bool(enabled))

    def is_enabled() -> bool:
        """Whether attention may choose this kernel."""
        return _attention_backends.is_enabled(backend)

    return enable, is_enabled


def sdp_kernel(
    enable_flash: bool = True, enable_math: bool = True, enable_mem_efficient: bool = True, enable_cudnn: bool = True
) -> _contextlib.AbstractContextManager[None]:
    """The older form of `nn.attention.sdpa_kernel`."""
    names = "FLASH_ATTENTION", "MATH", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"
    flags = enable_flash, enable_math, enable_mem_efficient, enable_cudnn
    return _attention_backends.only([name for name, flag in zip(names, flags, strict=True) if flag])


matmul = _Matmul()
enable_cudnn_sdp, cudnn_sdp_enabled = _switch("CUDNN_ATTENTION")
enable_flash_sdp, flash_sdp_enabled = _switch("FLASH_ATTENTION")
enable_math_sdp, math_sdp_enabled = _switch("MATH")
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = _switch("EFFICIENT_ATTENTION")

if TYPE_CHECKING:
    from eagergrad._compat import answers as _answers

    allow_fp16_bf16_reduction_math_sdp = _answers.hint
    can_use_cudnn_attention = can_use_efficient_attention = can_use_flash_attention = _answers.false
    is_flash_attention_available = _answers.false

_lazy.attach(globals())
