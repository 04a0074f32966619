"""Modules, layers and losses."""

from typing import Any as _Any

from eagergrad import _lazy
from eagergrad.nn import functional, init, utils
from eagergrad.nn.modules._attention import *
from eagergrad.nn.modules.activation import *
from eagergrad.nn.modules.adaptive import *
from eagergrad.nn.modules.batchnorm import *
from eagergrad.nn.modules.channelshuffle import *
from eagergrad.nn.modules.container import *
from eagergrad.nn.modules.conv import *
from eagergrad.nn.modules.distance import *
from eagergrad.nn.modules.dropout import *
from eagergrad.nn.modules.flatten import *
from eagergrad.nn.modules.fold import *
from eagergrad.nn.modules.instancenorm import *
from eagergrad.nn.modules.lazy import *
from eagergrad.nn.modules.linear import *
from eagergrad.nn.modules.loss import *
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.normalization import *
from eagergrad.nn.modules.padding import *
from eagergrad.nn.modules.pixelshuffle import *
from eagergrad.nn.modules.pooling import *
from eagergrad.nn.modules.rnn import *
from eagergrad.nn.modules.sparse import *
from eagergrad.nn.modules.transformer import *
from eagergrad.nn.modules.upsampling import *
from eagergrad.nn.parallel import DataParallel
from eagergrad.nn.parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter


def factory_kwargs(kwargs: dict[str, _Any] | None) -> dict[str, _Any]:
    """The `device`, `dtype` and `memory_format` among a layer's keywords, given directly or in `factory_kwargs`."""
    direct = dict(kwargs or {})
    nested = dict(direct.pop("factory_kwargs", {}))
    if unknown := direct.keys() - {"device", "dtype", "memory_format"}:
        raise TypeError(f"unexpected kwargs {unknown}")
    if repeated := direct.keys() & nested.keys():
        raise TypeError(f"{repeated.pop()} specified twice, in **kwargs and in factory_kwargs")
    return nested | direct


_lazy.attach(globals(), {"LinearCrossEntropyOptions": "eagergrad.nn.modules.linear_cross_entropy_options"})
