"""A compiled function follows overrides and custom operators as they change."""

import pytest

import eagergrad as eg

pytestmark = pytest.mark.filterwarnings("ignore:.*falls back to eager")


def test_a_mode_sees_the_calls_of_a_compiled_function():
    class Swapped(eg.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return (eg.neg if func is eg.abs else func)(*args, **(kwargs or {}))

    step, x = eg.compile(lambda x: eg.abs(x)), eg.ones(1)
    assert step(x).item() == 1
    with Swapped():
        assert step(x).item() == -1
    assert step(x).item() == 1


def test_an_override_is_neither_skipped_nor_stale():
    factor = [2]

    class Scaled(eg.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            with eg._C.DisableTorchFunctionSubclass():
                result = func(*args, **(kwargs or {}))
            return result * factor[0] if func is eg.abs else result

    step, x = eg.compile(lambda x: eg.abs(x)), eg.ones(3)[1:2].as_subclass(Scaled)
    assert [step(eg.ones(1)).item(), step(x).item(), step(x).item()] == [1, 2, 2]
    factor[0] = 3
    assert step(x).item() == 3
    with eg._C.DisableTorchFunctionSubclass():
        assert step(x).item() == 1


def test_a_custom_op_is_one_program_and_follows_its_kernel():
    factor = [2]

    @eg.library.custom_op("compiled::scale", mutates_args=())
    def scale(x: eg.Tensor) -> eg.Tensor:
        return x * factor[0]

    scale.register_autograd(lambda ctx, grad: grad * 10)
    step, x = eg.compile(lambda x: eg.ops.compiled.scale(x), fullgraph=True), eg.ones(1, requires_grad=True)
    assert [step(x).item(), eg.autograd.grad(step(x), x)[0].item()] == [2, 10]
    factor[0] = 3
    assert step(x).item() == 3
    scale.register_kernel("cpu", lambda x: x * 4)
    assert step(x).item() == 4
