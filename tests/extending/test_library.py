"""Operators that users define."""

import itertools

import numpy as np
import pytest
from side_by_side import matches_pytorch, node_name, outcome, sample

import eagergrad as eg


@matches_pytorch
def test_a_custom_op_with_a_formula(torch):
    @torch.library.custom_op("formula::sine", mutates_args=())
    def sine(x: torch.Tensor, by: float = 2.0, *, shift: int = 0) -> torch.Tensor:
        return torch.from_numpy(np.sin(x.detach().numpy()) * by + shift)

    x = sample(torch, 3)
    yield torch.ops.formula.sine.default.name(), sine(x), outcome(sine(x).sum().backward)

    def setup_context(ctx, inputs, keyword_only_inputs, output):
        ctx.save_for_backward(inputs[0])
        ctx.by = inputs[1]

    sine.register_autograd(lambda ctx, g: (g * ctx.saved_tensors[0].cos() * ctx.by, None), setup_context=setup_context)
    y = torch.ops.formula.sine(x, by=3, shift=1)
    (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    yield y, node_name(y), slope, torch.autograd.grad(slope.sum(), x)
    yield outcome(sine), outcome(sine, 1), outcome(sine, x, "2"), outcome(sine, x, 1, 2), outcome(sine, x, other=1)
    yield outcome(sine, x.to("meta"))
    sine.register_fake(lambda x, by=2.0, *, shift=0: torch.empty_like(x))
    yield sine(x.to("meta")).device, hasattr(torch.ops.formula, "cosine")


@matches_pytorch
def test_lists_of_tensors_and_several_results(torch):
    @torch.library.custom_op("lists::scaled", mutates_args=())
    def scaled(xs: list[torch.Tensor], by: torch.Tensor | None, sizes: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        return xs[0] * 2, xs[1] * sizes[0]

    needs = []

    def backward(ctx, first, second):
        needs.append(ctx.needs_input_grad[0])
        return [first * 2, second * 3], None, None

    scaled.register_autograd(backward)
    xs = [sample(torch, 2), sample(torch, 3, grad=False)]
    results = scaled(xs, None, (3,))
    (results[0].sum() + results[1].sum()).backward()
    yield results, xs[0].grad, needs


@matches_pytorch
def test_mutation_and_aliasing(torch):
    @torch.library.custom_op("writes::clear", mutates_args=["x"])
    def clear(x: torch.Tensor) -> None:
        x.numpy()[:] = 0

    @torch.library.custom_op("writes::same", mutates_args=())
    def same(x: torch.Tensor) -> torch.Tensor:
        return x[:]

    x = torch.ones(2)
    product = (sample(torch, 2) * x).sum()
    yield clear(x), x, outcome(product.backward), outcome(same, x), outcome(clear.register_autograd, print)


@matches_pytorch
def test_inferred_schemas(torch):
    def full(x: torch.Tensor, y: list[torch.Tensor | None], s: str = "a", *, d: torch.dtype = torch.int8) -> None: ...
    def untyped(x) -> None: ...
    def unsupported(x: dict) -> None: ...
    def no_result(x: int): ...

    for function, mutated in itertools.product((full, untyped, unsupported, no_result), ((), ["x"], ["z"], "unknown")):
        yield outcome(torch.library.infer_schema, function, mutates_args=mutated)


@matches_pytorch
def test_define_and_impl(torch):
    with torch.library._scoped_library("plain", "DEF") as library:
        yield library.define("shift(Tensor x, int[2] by=[1, 2]) -> Tensor"), library.define("shift.n(int n) -> int")
        shift, x = torch.ops.plain.shift, sample(torch, 2)
        yield outcome(shift, x), shift.overloads(), shift.default.name(), str(shift.n)
        library.impl("shift", lambda x, by=(1, 2): x * sum(by), "CompositeImplicitAutograd")
        torch.library.impl("plain::shift.n", "default", lambda n: n + 1, lib=library)
        yield shift(x), shift(x, 4), shift(3), torch.autograd.grad(shift(x).sum(), x)
        yield outcome(library.define, "shift(Tensor x) -> Tensor"), outcome(torch.library.Library, "plain", "DEF")
        yield outcome(library.impl, "shift", print, "CompositeImplicitAutograd", allow_override=False)
        yield outcome(torch.library.define, "bare", "()")
    yield hasattr(torch.ops.plain, "shift")


@matches_pytorch
def test_kernels_by_device_autocast_and_vmap(torch):
    @torch.library.custom_op("kernels::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    x = torch.ones(2, 3)
    yield torch.vmap(twice)(x)
    twice.register_kernel("cpu")(lambda x: x * 3)
    with twice.set_kernel_enabled("cpu", False):
        yield twice(x)
    torch.library.register_autocast("kernels::twice", "cpu", torch.bfloat16)
    with torch.autocast("cpu"):
        yield twice(x)
    twice.register_vmap(lambda info, dims, x: (x * info.batch_size * 10, dims[0]))
    yield twice(x), torch.vmap(twice, in_dims=1)(x)


@matches_pytorch
def test_aten_operators(torch):
    aten, x = torch.ops.aten, sample(torch, 2, 3)
    yield aten.add.Tensor(x, x, alpha=2), aten.view(x, [6]), aten.gelu.default(x), aten.linalg_vector_norm(x)
    yield aten.sum.dim_IntList(x, [0]), str(aten.add.Tensor), aten.add.Tensor is aten.add.Tensor


def test_what_is_lacking_raises_by_name():
    with pytest.raises(NotImplementedError, match=r"lacks torch\.ops\.aten\.convolution_backward"):
        eg.ops.aten.convolution_backward.default()
    with pytest.raises(NotImplementedError, match="aten's operators"):
        eg.library.Library("aten", "IMPL").impl("add", print, "CPU")
    with pytest.raises(OSError, match="C\\+\\+ extensions"):
        eg.ops.load_library("extension.so")
