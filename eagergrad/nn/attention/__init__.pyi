# Written by `python -m eagergrad._stubs`. Do not edit.
"""The choice of attention kernels."""

import contextlib as _contextlib
import enum as _enum
from eagergrad import _lazy
from eagergrad._ops.nn import attention_backends as _backends
WARN_FOR_UNFUSED_KERNELS = False
class SDPBackend(_enum.Enum):
    """PyTorch's attention kernels."""
    ERROR, MATH, FLASH_ATTENTION, EFFICIENT_ATTENTION, CUDNN_ATTENTION, OVERRIDEABLE = range(-1, 5)
def sdpa_kernel(backends: SDPBackend | list[SDPBackend], set_priority: bool=False) -> _contextlib.AbstractContextManager[None]:
    """A block, or a decorator, in which `scaled_dot_product_attention` chooses only among these kernels.

    | backend | kernel |
    |---|---|
    | `CUDNN_ATTENTION` | cuDNN's, for half precision on a GPU, without dropout |
    | `FLASH_ATTENTION`, `EFFICIENT_ATTENTION` | a blockwise one, in memory linear in the length |
    | `MATH` | the whole matrix of weights |

    `FLASH_ATTENTION` alone tries cuDNN first. With `MATH` among them, short sequences use it. Without it, it still
    takes the calls that no other can, where PyTorch would raise. The choice holds for all threads.

    Args:
        backends: an `SDPBackend`, or a list of them.
        set_priority: try them in the order of the list, and not in that of the table.

    Example:
        >>> from eagergrad.nn.attention import SDPBackend, sdpa_kernel
        >>> x = torch.ones(1, 2, 16, 8)
        >>> with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        ...     F.scaled_dot_product_attention(x, x, x).shape
        torch.Size([1, 2, 16, 8])
    """

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import bias

__all__ = ['SDPBackend', 'WARN_FOR_UNFUSED_KERNELS', 'bias', 'sdpa_kernel']
