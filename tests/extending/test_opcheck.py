"""`library.opcheck` passes a sound operator, and names each kind of fault."""

import pytest

import eagergrad as eg


def doubling(name, kernel=lambda x: x * 2, fake=eg.empty_like, backward=lambda ctx, grad: grad * 2):
    op = eg.library.custom_op(f"checked::{name}", kernel, mutates_args=(), schema="(Tensor x) -> Tensor")
    op.register_fake(fake)
    if backward:
        op.register_autograd(backward)
    return op


def failures(op, *args):
    results = eg.library.opcheck(op, args, raise_exception=False)
    return [name for name, result in results.items() if result != "SUCCESS"]


def test_a_sound_operator_passes_and_its_arguments_are_left_alone():
    x = eg.ones(3, requires_grad=True)
    assert list(eg.library.opcheck(doubling("sound"), (x,)).values()) == ["SUCCESS"] * 4
    assert x.grad is None


def test_each_fault_fails_its_test():
    x = eg.ones(3, requires_grad=True)
    assert failures(doubling("writes", kernel=lambda x: x.mul_(2).clone()), x.detach()) == ["test_schema"]
    assert failures(doubling("no_backward", backward=None), x) == ["test_aot_dispatch_dynamic"]
    with pytest.raises(Exception, match="test_faketensor failed with found mismatched tensor metadata"):
        eg.library.opcheck(doubling("wrong_fake", fake=lambda x: x.new_empty(2)), (x,))
    with eg.library._scoped_library("checked", "FRAGMENT") as library:
        library.define("unregistered(Tensor x) -> Tensor")
        library.impl("unregistered", eg.sin, "CompositeExplicitAutograd")
        assert failures(eg.ops.checked.unregistered, x) == ["test_autograd_registration"]
