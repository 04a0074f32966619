# Written by `python -m eagergrad._stubs`. Do not edit.
"""`compile`, and what code asks about it."""

from eagergrad import _lazy
from eagergrad._compile import compile
from eagergrad._compile.scope import is_compiling

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import (
        unchanged as allow_in_graph, unchanged as assume_constant_result, HINTS as config,
        hint as cudagraph_mark_step_begin, marking as disable, false as is_exporting, marking as nested_compile_region,
        hint as reset
    )
    from eagergrad.compiler import is_compiling as is_dynamo_compiling

__all__ = [
    'allow_in_graph', 'assume_constant_result', 'compile', 'config', 'cudagraph_mark_step_begin', 'disable',
    'is_compiling', 'is_dynamo_compiling', 'is_exporting', 'nested_compile_region', 'reset'
]
