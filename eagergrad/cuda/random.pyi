# Written by `python -m eagergrad._stubs`. Do not edit.

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad.cuda import (
        get_rng_state, get_rng_state_all, manual_seed, manual_seed_all, set_rng_state, set_rng_state_all
    )

__all__ = ['get_rng_state', 'get_rng_state_all', 'manual_seed', 'manual_seed_all', 'set_rng_state', 'set_rng_state_all']
