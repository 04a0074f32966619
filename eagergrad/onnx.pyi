# Written by `python -m eagergrad._stubs`. Do not edit.

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import false as is_in_onnx_export, hint as register_custom_op_symbolic

__all__ = ['is_in_onnx_export', 'register_custom_op_symbolic']
