"""`__torch_function__` of subclasses, wrappers and modes."""

import inspect
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg


def logged_class(torch, calls):
    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            calls.append(func)
            return super().__torch_function__(func, types, args, kwargs)

    return Logged


def logging_mode(torch, calls, tag=""):
    class Logging(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            calls.append(tag + func.__name__)
            return func(*args, **(kwargs or {}))

    return Logging()


def names(*values):
    return [type(each).__name__ for each in values]


@matches_pytorch
def test_a_handler_is_given_the_public_object_of_the_outermost_call(torch):
    calls, F, Tensor = [], torch.nn.functional, torch.Tensor
    plain = torch.ones(2, 2)
    x = plain.clone().as_subclass(logged_class(torch, calls))
    for call, expected in (
        (lambda: torch.add(plain, other=x), torch.add),
        (lambda: torch.multiply(x, 2), torch.multiply),
        (lambda: torch.cat([plain, x]), torch.cat),
        (lambda: torch.sin(plain, out=x), torch.sin),
        (lambda: torch.sin_(x), torch.sin_),
        (lambda: torch.numel(x), torch.numel),
        (lambda: plain.add(x), Tensor.add),
        (lambda: plain + x, Tensor.add),
        (lambda: 2 * x, Tensor.mul),
        (lambda: 2 - x, Tensor.__rsub__),
        (lambda: x @ x, Tensor.matmul),
        (lambda: x[0], Tensor.__getitem__),
        (lambda: x.T, Tensor.T.__get__),
        (lambda: setattr(x, "requires_grad", False), Tensor.requires_grad.__set__),
        (lambda: F.relu(x), F.relu),
        (lambda: F.normalize(x), F.normalize),
        (lambda: F.cosine_similarity(x, x), torch.cosine_similarity),
        (lambda: torch.nn.Linear(2, 2)(x), F.linear),
        (lambda: torch.linalg.norm(x), torch.linalg.norm),
        (lambda: torch.fft.fft(x), torch.fft.fft),
        (lambda: torch.special.expit(x), torch.special.expit),
        (lambda: torch.nn.init.constant_(x, 1), torch.nn.init.constant_),
        (lambda: torch.ops.aten.sin.default(x), torch.ops.aten.sin.default),
    ):
        calls.clear()
        call()
        assert calls == [expected]
        yield torch.overrides.is_tensor_method_or_property(expected)


@matches_pytorch
def test_functions_layers_and_collation_keep_a_subclass(torch):
    class Image(torch.Tensor):
        pass

    class Mask(Image):
        pass

    class Other(torch.Tensor):
        pass

    leaf = sample(torch, 2, 3, dtype="float32")
    x = leaf.as_subclass(Image)
    yield names(torch.relu(x), torch.nn.LayerNorm(3)(x), *x.split(1), torch.max(x, 0).indices, x + x.as_subclass(Mask))
    yield names(torch.utils.data.default_collate([x.detach()] * 2), *x, torch.ones_like(x))
    yield names(x.detach() + np.ones(3), torch.tensor([x[0, 0].detach()])), outcome(torch.add, x, x.as_subclass(Other))
    yield outcome(lambda: x + x.as_subclass(Other)), outcome(lambda: x + "text"), x == "text"
    (x * x).sum().backward()
    yield leaf.grad, names(leaf, leaf.grad)
    weight = torch.nn.Parameter(x)
    yield names(weight, weight * 2), isinstance(weight, torch.nn.Parameter), isinstance(x, torch.nn.Parameter)
    layer = torch.nn.Linear(3, 2, bias=False)
    layer.weight = weight
    layer(leaf.detach()).sum().backward()
    torch.optim.SGD(layer.parameters(), lr=0.5).step()
    yield weight, names(weight.grad)


@matches_pytorch
def test_handlers_are_asked_subclass_first_and_then_from_the_left(torch):
    asked = []

    class Declining:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            asked.append((cls.__name__, [each.__name__ for each in types]))
            return NotImplemented

    left, right = type("Left", (Declining,), {}), type("Right", (Declining,), {})
    child = type("Child", (right,), {})
    yield outcome(torch.stack, [left(), right(), left(), child()]), asked


@matches_pytorch
def test_modes_nest_and_run_before_subclasses(torch):
    calls, seen = [], []
    x = torch.ones(2).as_subclass(logged_class(torch, seen))
    with logging_mode(torch, calls, "outer "), logging_mode(torch, calls, "inner "):
        made = torch.tensor([1.0, 2.0])
        torch.nn.functional.softsign(made).ndim  # noqa: B018
        made + x
        with torch._C.DisableTorchFunction():
            made + x
        with torch._C.DisableTorchFunctionSubclass():
            made * x
        thread = threading.Thread(target=made.cos)
        thread.start()
        thread.join()
    made.sin()
    yield calls, [each.__name__ for each in seen]


@matches_pytorch
def test_a_mode_survives_an_error_and_can_replace_a_result(torch):
    class Fixed(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return -1 if func is torch.zeros else func(*args, **(kwargs or {}))

    with Fixed():
        results = outcome(torch.ones, -1), torch.zeros(size=(2,)), torch.overrides.has_torch_function((1,))
    yield results, torch.zeros(2), torch.overrides.has_torch_function((torch.ones(1),))


@matches_pytorch
def test_the_tools_of_overrides(torch):
    overrides, calls = torch.overrides, []
    x = torch.ones(2).as_subclass(logged_class(torch, calls))

    @overrides.wrap_torch_function(lambda value: (value,))
    def doubled(value):
        return value * 2

    yield doubled(x), calls == [doubled], overrides.is_tensor_like(x), overrides.is_tensor_like(1)
    yield [overrides.has_torch_function_unary(each) for each in (x, torch.ones(1), torch.nn.Parameter(), None)]
    functions = torch.add, torch.Tensor.add, torch.Tensor.shape.__get__, torch.nn.functional.relu, torch.fft.fft, len
    yield [overrides.resolve_name(each) for each in functions]
    yield torch.add in overrides.get_overridable_functions()[torch], overrides.get_testing_overrides()[torch.add](1, 2)
    yield torch.is_tensor in overrides.get_ignored_functions(), torch.add in overrides.get_ignored_functions()


@matches_pytorch
def test_a_lazy_parameter_raises_in_every_function(torch):
    for blank in (torch.nn.UninitializedParameter(), torch.nn.UninitializedBuffer()):
        yield outcome(torch.sum, blank), outcome(torch.cat, [torch.ones(1), blank]), outcome(torch.ones(1).add, blank)
        yield outcome(torch.nn.functional.relu, blank), outcome(torch.nn.init.normal_, blank), outcome(len, blank)
        yield outcome(getattr, blank, "shape"), blank.dtype, blank.size(), names(pickle.loads(pickle.dumps(blank)))
        blank.materialize((2,))
        yield torch.zeros_like(blank), names(blank)


def test_a_method_that_looks_for_overrides_still_knows_its_caller():
    with eg.overrides.BaseTorchFunctionMode():
        pass
    with pytest.raises(RuntimeError, match="requires_grad_"):
        eg.func.grad(lambda x: x.requires_grad_().sum())(eg.ones(1))


def test_a_subclass_with_torch_dispatch_is_refused():
    class Low(eg.Tensor):
        @classmethod
        def __torch_dispatch__(cls, *args): ...

    for make in (lambda: Low([1]), lambda: eg.ones(1).as_subclass(Low)):
        with pytest.raises(NotImplementedError, match="Low defines __torch_dispatch__"):
            make()


def test_public_functions_keep_their_signatures_and_pickle_by_name():
    with eg.overrides.BaseTorchFunctionMode():
        for function in (eg.multiply, eg.Tensor.mul, eg.nn.functional.gelu, eg.special.expit):
            assert pickle.loads(pickle.dumps(function)) is function
            assert "input" in inspect.signature(function).parameters
            assert function.__doc__


FIRST_OVERRIDE = """
import eagergrad as torch
taken = [torch.mean, torch.Tensor.add, torch.Tensor.shape.__get__]
x = torch.ones(2)
for _ in range(100):  # so that Python specialises the calls
    torch.mean(x.add(x)), x.shape

class Sub(torch.Tensor):
    __torch_function__ = classmethod(lambda cls, func, *rest: func)

class Wrapper:
    __torch_function__ = Sub.__torch_function__

assert torch.Tensor.add.__code__ is torch.Tensor.add.__wrapped__.__code__, "a definition alone must cost nothing"
assert {first}
y = x.as_subclass(Sub)
assert [torch.mean(y), x.add(y), y.shape] == taken
"""


@pytest.mark.parametrize("first", ["torch.mean(Wrapper()) is taken[0]", "x + Wrapper() is taken[1]"])
def test_the_first_override_of_a_process(first):
    subprocess.run([sys.executable, "-c", FIRST_OVERRIDE.format(first=first)], check=True)


@matches_pytorch
def test_a_subclass_may_keep_metadata_under_the_usual_private_name(torch):
    class Image(torch.Tensor):
        pass

    image = torch.ones(2).as_subclass(Image).requires_grad_()
    image._meta = {"spacing": 2}
    (image * 3).sum().backward()
    yield image.grad.tolist(), image._meta
