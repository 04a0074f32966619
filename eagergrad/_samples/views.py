"""Samples of views, their copying forms, and the ops that change a tensor's own geometry."""

from typing import Any

from eagergrad._samples.rows import Row, call, complex_normal, normal, refused

MATRIX, CUBE, COMPLEX = normal(2, 3), normal(2, 3, 4), complex_normal(2, 3)


def _on_a_copy(framework: Any, method: Any, x: Any, *args: Any) -> Any:
    return method(x.clone(), *args)


ROWS = [
    Row("Tensor.view", call(MATRIX, 3, -1), refused("is invalid for input of size 6", MATRIX, 4)),
    Row("Tensor.view_as", call(MATRIX, normal(6, grad=False))),
    Row("reshape", call(MATRIX, (-1,)), via=lambda torch, reshape, x, shape: reshape(x.t(), shape)),
    Row("Tensor.reshape_as", call(MATRIX, normal(6, grad=False))),
    Row("flatten", call(CUBE, 1), refused("start_dim cannot come after end_dim", CUBE, 1, 0)),
    Row("unflatten", call(CUBE, -1, (2, -1)), refused("don't multiply up", CUBE, 0, (3, 1))),
    Row("ravel", call(MATRIX)),
    Row("squeeze", call(normal(2, 1, 3)), call(normal(2, 1, 3), (0, 1))),
    Row("unsqueeze", call(MATRIX, 1), refused("Dimension out of range", MATRIX, 3)),
    Row("atleast_1d", call(normal())),
    Row("atleast_2d", call(normal(3), MATRIX)),
    Row("atleast_3d", call(normal(3)), call([normal(), MATRIX])),
    Row("permute", call(CUBE, (2, 0, 1)), refused("duplicate dims", MATRIX, (0, 0))),
    Row("transpose", call(CUBE, 0, -1)),
    Row("swapaxes", call(CUBE, 0, -1)),
    Row("swapdims", call(CUBE, 0, -1)),
    Row("movedim", call(CUBE, (2, 1), (0, -1)), refused("repeated dim in `source`", CUBE, (0, 0), (0, 1))),
    Row("moveaxis", call(CUBE, -1, 0)),
    Row("t", call(MATRIX), refused("<= 2 dimensions", CUBE)),
    Row("adjoint", call(COMPLEX), refused("only supported on matrices", normal(3))),
    Row("Tensor.T", call(MATRIX)),
    Row("Tensor.mT", call(CUBE)),
    Row("Tensor.H", call(COMPLEX), refused("only supported on matrices", CUBE)),
    Row("Tensor.mH", call(COMPLEX)),
    Row("Tensor.expand", call(normal(3, 1), 2, 3, 4), refused("must match the existing size", MATRIX, 2, 4)),
    Row("Tensor.expand_as", call(normal(3), normal(2, 3, grad=False))),
    Row("broadcast_to", call(normal(3), (2, 3))),
    Row("broadcast_tensors", call(normal(3), MATRIX)),
    Row("select", call(MATRIX, 1, -1), refused("out of range", MATRIX, 0, 2)),
    Row("narrow", call(MATRIX, 1, 1, 2), refused("exceeds dimension size", MATRIX, 1, 2, 2)),
    Row("diagonal", call(CUBE, 1, 2, 1), call(MATRIX, 5), refused("cannot be identical", MATRIX, 0, 1, 1)),
    Row("Tensor.unfold", call(CUBE, 2, 2, 1), refused("maximum size for tensor", MATRIX, 0, 3, 1)),
    Row("as_strided", call(MATRIX, (2, 3), (1, 1), 1), refused("out of bounds for storage", MATRIX, (4,), (2,))),
    Row("split", call(MATRIX, 2, 1)),
    Row("split_with_sizes", call(MATRIX, [2, 0, 1], 1), refused("sum exactly to 2", MATRIX, [1, 2])),
    Row("chunk", call(MATRIX, 2, 1)),
    *(Row(f"unsafe_{name}", call(MATRIX, 2, 1)) for name in ("chunk", "split")),
    Row("unsafe_split_with_sizes", call(MATRIX, [2, 1], 1)),
    Row("unbind", call(MATRIX, 1)),
    Row("tensor_split", call(MATRIX, 2, 1), call(MATRIX, [2, 1], -1), refused("larger than 0", MATRIX, 0)),
    Row("hsplit", call(MATRIX, [2]), refused("is not divisible", MATRIX, 2)),
    Row("vsplit", call(MATRIX, 2)),
    Row("dsplit", call(CUBE, 2), refused("at least 3 dimension", MATRIX, 1)),
    Row("conj", call(COMPLEX), call(MATRIX)),
    Row("resolve_conj", call(COMPLEX), via=lambda torch, resolve, z: resolve(z.conj())),
    Row("resolve_neg", call(COMPLEX), via=lambda torch, resolve, z: resolve(z.conj().imag)),
    Row("real", call(COMPLEX), call(MATRIX)),
    Row("imag", call(COMPLEX), refused("non-complex dtypes", MATRIX)),
    Row("view_as_real", call(COMPLEX), refused("only supported for complex", MATRIX)),
    Row("view_as_complex", call(normal(3, 2)), refused("last dimension of size 2", MATRIX)),
    Row("select_scatter", call(MATRIX, normal(2), 1, -1), refused("size equal to the slice", MATRIX, normal(2), 0, 0)),
    Row("slice_scatter", call(MATRIX, normal(2, 2), 1, step=2)),
    Row("diagonal_scatter", call(MATRIX, normal(2), 1)),
    # PyTorch's gradient for the first argument is wrong, so it cannot be the reference for that.
    Row("as_strided_scatter", call(normal(2, 3, grad=False), normal(2, 2), (2, 2), (1, 2), 1)),
    Row("narrow_copy", call(normal(2, 3, grad=False), 1, 1, 2)),
    Row("expand_copy", call(normal(3), (2, 3))),
    Row("slice_copy", call(MATRIX, 1, 1)),
    Row("unbind_copy", call(MATRIX, 1)),
    Row("Tensor.t_", call(MATRIX), via=_on_a_copy),
    Row("Tensor.as_strided_", call(MATRIX, (2, 3), (1, 1), 1), via=_on_a_copy),
]
