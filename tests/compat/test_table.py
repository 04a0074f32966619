"""The names that only have to exist: they are PyTorch's, they answer truly, and none pretends to work."""

import copy
import functools
import importlib
import importlib.util
import pickle
import typing

import pytest
import torch
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg
from eagergrad._compat import lacks, lookup
from eagergrad._compat.table import ROWS


def module_of(package, key):
    try:
        return importlib.import_module(f"{package}.{key}".rstrip("."))
    except ModuleNotFoundError:  # PyTorch's compiled core has attributes for submodules
        return functools.reduce(getattr, key.split("."), importlib.import_module(package))


STAND_INS = [(key, name) for key in ROWS for name, answer in lookup.entries(f"eagergrad.{key}").items() if not answer]


@pytest.mark.filterwarnings("ignore")
def test_every_name_is_one_of_pytorchs():
    homes = {key: module_of("torch", key) for key in ROWS}
    names = [(key, name) for key in ROWS for name in lookup.entries(f"eagergrad.{key}")]
    assert [(key, name) for key, name in names if not hasattr(homes[key], name)] == []


def test_every_name_is_found_by_import_and_by_attribute():
    for key in ROWS:
        module = importlib.import_module(f"eagergrad.{key}".rstrip("."))
        assert functools.reduce(getattr, filter(None, key.split(".")), eg) is module
        names = lookup.entries(module.__name__)
        real_by_now = [name for name in names if getattr(module, name) != lookup.value(module.__name__, name)]
        assert real_by_now == [], key


def test_every_stand_in_raises_by_name():
    for key, name in STAND_INS:
        stand_in = getattr(module_of("eagergrad", key), name)
        with pytest.raises(NotImplementedError, match=rf"eagergrad lacks torch\.(\w+\.)*{name}$"):
            stand_in(1, option=2)
        with pytest.raises(AttributeError, match=rf"eagergrad lacks torch\.(\w+\.)*{name}, and so its 'part'"):
            stand_in.part  # noqa: B018


def test_a_lacking_class_can_be_subclassed_and_tested_for_but_not_made():
    class Mine(eg.fx.GraphModule, eg.nn.Module):
        def __init__(self):
            pass

    assert not isinstance(eg.nn.Tanh(), (eg.fx.GraphModule, eg.jit.ScriptModule, Mine))
    assert typing.get_args(eg.fx.Node | None) == (eg.fx.node.Node, type(None))
    assert typing.get_origin(eg.futures.Future[int]) is eg.futures.Future
    with pytest.raises(NotImplementedError, match=r"eagergrad lacks torch\.fx\.GraphModule"):
        Mine()


def test_a_lacking_constant_matches_nothing_and_is_refused_by_name():
    assert eg.ones(1).layout != eg.sparse_csr and eg.complex64 not in {eg.complex32: 4}
    assert copy.deepcopy(eg.qint8) is pickle.loads(pickle.dumps(eg.qint8)) is eg.qint8
    for use in (lambda: eg.ones(1, dtype=eg.qint8), lambda: eg.ones(1).to(eg.qint8)):
        with pytest.raises(TypeError, match=r"torch\.qint8, which eagergrad lacks"):
            use()


def test_other_names_stay_missing():
    assert not hasattr(eg.fx, "other") and importlib.util.find_spec("eagergrad.fx.other") is None
    assert not hasattr(eg.linalg, "__path__") and not hasattr(eg, "__main__")
    with pytest.raises(AttributeError, match="eagergrad lacks the compiler setting 'unset'"):
        eg.compiler.config.unset  # noqa: B018


@matches_pytorch
@pytest.mark.filterwarnings("ignore")
def test_no_special_mode_is_on(torch):
    yield torch.compiler.is_exporting(), torch.compiler.is_dynamo_compiling(), torch.onnx.is_in_onnx_export()
    yield torch.jit.is_tracing(), torch._C._get_tracing_state(), torch.distributed.is_initialized()
    yield torch._C._are_functorch_transforms_active(), torch._C._len_torch_function_stack(), torch.cuda.is_initialized()
    yield torch.func.grad(lambda x: x * torch._C._are_functorch_transforms_active())(torch.tensor(1.0))


@matches_pytorch
def test_marked_functions_still_compute(torch):
    marks = torch.compiler.disable, torch.compiler.disable(recursive=False), torch.compiler.allow_in_graph
    for mark in (*marks, torch.jit.unused, torch.jit.ignore(), torch.jit._script_if_tracing):
        yield mark(lambda x: x + 1)(torch.ones(2))


@matches_pytorch
def test_checks_raise_only_when_they_fail(torch):
    for holds in (True, False):
        flags = torch.tensor([True, holds])
        yield outcome(torch._assert, holds, "why"), outcome(torch._check, holds), outcome(torch._assert_async, flags[1])
        yield outcome(torch._check_with, KeyError, holds, lambda: "why"), outcome(torch._check_tensor_all, flags)
    yield outcome(torch._check, 1), outcome(torch._check_tensor_all, torch.ones(1))


@matches_pytorch
def test_small_helpers(torch):
    for args, kwargs in [(("cpu",), {}), ((torch.half, True), {}), ((torch.ones(1),), {}), ((), {"device": "meta"})]:
        yield str(torch._C._nn._parse_to(*args, **kwargs))
    yield torch.get_device_module() is torch.cpu, torch.get_device_module(torch.device("cuda:0")) is torch.cuda
    yield outcome(torch.get_device_module, "meta"), outcome(torch.get_device_module, 1.5)
    yield torch._shape_as_tensor(torch.ones(2, 3)), torch.sym_max(2, 3), torch.sym_int(2.5)
    grad, output = sample(torch, 2, 3, grad=False), sample(torch, 2, 3, seed=1, grad=False).softmax(1)
    yield torch._softmax_backward_data(grad, output, 1, torch.float64)


@matches_pytorch
@pytest.mark.filterwarnings("ignore")
def test_the_old_classes_of_tensors(torch):
    made = torch.sparse.FloatTensor(torch.tensor([[0, 2]]), torch.tensor([1.0, 2.0]), torch.Size([4]))
    yield made.to_dense(), isinstance(made, torch.sparse.FloatTensor), isinstance(made, torch.sparse.LongTensor)
    yield isinstance(torch.ones(1), torch.cuda.FloatTensor), torch.cuda.LongTensor.is_cuda
    yield torch._utils._element_size(torch.half)


@matches_pytorch
def test_torchscripts_isinstance_looks_inside_containers(torch):
    for value in ([1, 2], [1, "a"], {"a": torch.ones(1)}, (1, "a"), None, 3):
        kinds = list[int], dict[str, torch.Tensor], tuple[int, str], typing.Optional[int], (int, str)  # noqa: UP045
        yield [torch.jit.isinstance(value, kind) for kind in kinds]
    yield outcome(torch.jit.isinstance, [1], list)


def test_the_cpu_has_at_least_the_instructions_that_pytorch_uses():
    order = ["DEFAULT", "AVX2", "AVX512"]
    theirs, ours = torch.backends.cpu.get_cpu_capability(), eg.backends.cpu.get_cpu_capability()
    assert theirs not in order or order.index(ours) >= order.index(theirs)


def test_a_hidden_error_is_explained_but_a_probe_is_not(monkeypatch):
    monkeypatch.setattr(lacks, "_met", {})
    assert not hasattr(eg, "probed") and lacks.explain(KeyError()) is None
    with pytest.raises(ImportError) as caught:
        try:
            getattr(eg.nn, "Absent")  # noqa: B009
        except AttributeError:
            raise ImportError("could not load the model") from None
    assert lacks.explain(caught.value) == f"the error above followed this one: {caught.value.__context__}"
    assert lacks.explain(caught.value.__context__) is None
    with pytest.raises(ImportError):
        from eagergrad.nn import Missing  # noqa: F401
    assert lacks.explain(KeyError()).endswith("what eagergrad lacks: torch.nn.Missing")


@pytest.mark.parametrize("stop", ["_shutdown_workers", "__del__"])
def test_libraries_can_stop_a_loaders_workers(stop):
    batches = iter(eg.utils.data.DataLoader(range(4), num_workers=1))
    assert isinstance(batches, eg.utils.data.dataloader._MultiProcessingDataLoaderIter) and batches.pool.is_open
    getattr(batches, stop)()
    assert not batches.pool.is_open
