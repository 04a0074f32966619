"""The functions that PyTorch's pickles call to make tensors. Their arguments come from the file, so all are checked."""

from __future__ import annotations

import math
import pickle
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad._backend import dtypes
from eagergrad._core import geometry
from eagergrad._core.spec import Window, spec_of
from eagergrad._core.tensor import make, new_counter
from eagergrad.nn.parameter import Parameter
from eagergrad.serialization import _names
from eagergrad.serialization._storages import StorageView, is_count, settle

_MAX_DIMS = 64


def require(condition: object, problem: str) -> None:
    if not condition:
        raise pickle.UnpicklingError(f"The checkpoint is damaged: {problem}")


def _counts(values: Any) -> tuple[int, ...]:
    is_valid = isinstance(values, tuple | list) and len(values) <= _MAX_DIMS and all(map(is_count, values))
    require(is_valid, "a tensor's sizes and strides must be non-negative integers")
    return tuple(values)


def _shape(values: Any) -> tuple[int, ...]:
    shape = _counts(values)
    require(is_count(math.prod(filter(None, shape))), f"the number of elements in {list(shape)} overflows")
    return shape


def _tensor_v3(
    storage: Any, offset: Any, shape: Any, strides: Any, requires_grad: Any, hooks: Any, dtype: Any, flags: Any = None
) -> Tensor:
    require(eagergrad.is_storage(storage) and isinstance(dtype, dtypes.dtype), "a tensor lacks its storage or dtype")
    shape, strides, flags = _shape(shape), _counts(strides), flags or {}
    require(len(shape) == len(strides) and is_count(offset), "a tensor's strides or offset do not fit its sizes")
    require(type(requires_grad) is bool and type(flags) is dict, "a tensor's flags are malformed")
    count = math.prod(shape)
    end = (offset + 1 + sum((size - 1) * step for size, step in zip(shape, strides, strict=True))) * dtype.itemsize
    require(
        not count or end <= storage.nbytes(),
        f"a tensor of size {list(shape)} needs {end} bytes, but its storage has {storage.nbytes()}",
    )
    if count == storage.size() and dtype is storage._unit:
        settle(storage, tuple(shape[dim] for dim in geometry.memory_order(strides)))
    settle(storage)
    window = Window(shape, strides, offset, dtype, dtype.is_complex and "conj" in flags, "neg" in flags)
    spec = spec_of(storage.untyped()._elements_as(dtype)._spec.stored, window)
    return make(storage._storage, spec, offset, new_counter()).requires_grad_(requires_grad)


def _tensor_v2(
    storage: Any, offset: Any, shape: Any, strides: Any, requires_grad: Any, hooks: Any, flags: Any = None
) -> Tensor:
    if isinstance(storage, StorageView) and is_count(offset):
        storage, offset = storage.whole, storage.start + offset
    return _tensor_v3(storage, offset, shape, strides, requires_grad, hooks, getattr(storage, "_unit", None), flags)


def _tensor(storage: Any, offset: Any, shape: Any, strides: Any) -> Tensor:
    return _tensor_v2(storage, offset, shape, strides, False, None)


def _meta_tensor(dtype: Any, shape: Any, strides: Any, requires_grad: Any) -> Tensor:
    shape, strides = _shape(shape), _counts(strides)
    is_valid = isinstance(dtype, dtypes.dtype) and len(shape) == len(strides) and type(requires_grad) is bool
    require(is_valid and is_count(geometry.extent(shape, strides)), "a meta tensor is malformed")
    return eagergrad.empty_strided(shape, strides, dtype=dtype, device="meta", requires_grad=requires_grad)


def _sparse_tensor(layout: Any, parts: Any) -> Tensor:
    require(
        layout is eagergrad.sparse_coo and type(parts) is tuple and len(parts) in (3, 4), "a sparse tensor is malformed"
    )
    (indices, values, shape), coalesced = parts[:3], len(parts) == 4 and parts[3] is True
    for part in (indices, values):
        require(isinstance(part, Tensor) and not part.is_sparse, "a sparse tensor lacks its indices or values")
    require(indices.nbytes <= indices.untyped_storage().nbytes(), "a sparse tensor has more indices than are stored")
    return eagergrad.sparse_coo_tensor(indices, values, _shape(shape), is_coalesced=coalesced, check_invariants=True)


def _with_state(tensor: Tensor, state: Any) -> Tensor:
    if hasattr(tensor, "__setstate__"):
        tensor.__setstate__(state)
    elif state:
        require(type(state) is dict and all(type(key) is str for key in state), "a tensor's attributes are malformed")
        require(not any(hasattr(Tensor, key) for key in state), "a tensor's attributes would hide its methods")
        vars(tensor).update(state)
    return tensor


def _parameter(data: Any, requires_grad: Any, hooks: Any, state: Any = None) -> Tensor:
    require(isinstance(data, Tensor) and type(requires_grad) is bool, "a parameter is malformed")
    return _with_state(Parameter(data, requires_grad), state)


def _from_type(rebuild: Any, cls: Any, arguments: Any, state: Any) -> Tensor:
    is_ours = any(rebuild is each for each in (_tensor_v2, _tensor_v3, _meta_tensor, _sparse_tensor))
    require(is_ours and type(arguments) is tuple, "a tensor with attributes is malformed")
    require(isinstance(cls, type) and issubclass(cls, Tensor), "a tensor's class is not a subclass of Tensor")
    tensor = rebuild(*arguments)
    tensor.__class__ = cls
    return _with_state(tensor, state)


def _layout(name: Any) -> Any:
    require(type(name) is str, "a layout is malformed")
    for layout in (eagergrad.strided, eagergrad.sparse_coo):
        if str(layout) == name:
            return layout
    raise NotImplementedError(f"The checkpoint needs the layout {name}, which eagergrad lacks")


FUNCTIONS = {
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor_v2,
    "torch._utils._rebuild_tensor_v3": _tensor_v3,
    "torch._utils._rebuild_meta_tensor_no_storage": _meta_tensor,
    "torch._utils._rebuild_sparse_tensor": _sparse_tensor,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
    "torch._tensor._rebuild_from_type_v2": _from_type,
    "torch.serialization._get_layout": _layout,
    # Up to PyTorch 1.2 every Module held the result of this call, which nothing reads any more.
    "torch.nn.backends.thnn._get_thnn_function_backend": lambda: None,
}
# Everything of PyTorch's that a checkpoint of tensors names.
GLOBALS: dict[str, Any] = {
    **FUNCTIONS,
    **_names.STORAGE_CLASSES,
    **{str(dtype): dtype for dtype in dtypes.ALL},
    "torch.Size": eagergrad.Size,
    "torch.device": eagergrad.device,
    "torch.Tensor": Tensor,
    "torch.nn.parameter.Parameter": Parameter,
}
