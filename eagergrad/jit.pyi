# Written by `python -m eagergrad._stubs`. Do not edit.

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import (
        FINAL as Final, TracerWarning, unchanged as _overload, unchanged as _overload_method,
        unchanged as _script_if_tracing, annotate, unchanged as export, ignore, unchanged as interface,
        false as is_scripting, false as is_tracing, is_instance as isinstance, script, unchanged as script_if_tracing,
        unchanged as script_method, unchanged as unused
    )

__all__ = [
    'Final', 'TracerWarning', '_overload', '_overload_method', '_script_if_tracing', 'annotate', 'export', 'ignore',
    'interface', 'is_scripting', 'is_tracing', 'isinstance', 'script', 'script_if_tracing', 'script_method', 'unused'
]
