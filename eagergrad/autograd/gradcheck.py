"""Compare gradients with finite differences, as `torch.autograd.gradcheck` does."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad import _lazy
from eagergrad._autograd import primitives, tape_ops
from eagergrad._autograd.backward import grad
from eagergrad._autograd.function import Function
from eagergrad._autograd.meta import requires_grad
from eagergrad._backend import dtypes
from eagergrad.autograd._jacobians import Array, Subject, as_tuple, flat_values, tensor_like, units_of

__all__ = ["GradcheckError", "gradcheck", "gradgradcheck"]


class GradcheckError(RuntimeError):
    """A check of `gradcheck` or `gradgradcheck` failed."""


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Whether the derivatives of `func`, by the inputs that require grad, agree with central differences.

    Args:
        func: a function of the inputs, which returns a tensor or a tuple of them.
        inputs: a tensor or a tuple. Use float64, for which the default tolerances are made.
        eps: the step of the differences.
        atol, rtol: the absolute and relative error to allow.
        raise_exception: False returns False, in place of an error that shows both Jacobians.
        nondet_tol: how far two identical backward passes may differ.
        check_undefined_grad: a missing gradient or tangent must act as zeros.
        check_grad_dtypes: confirm that each gradient has its input's dtype, which the engine itself sees to.
        check_batched_grad, check_batched_forward_grad: a batch of gradients or tangents, which runs as a loop here,
            must give what its rows give alone.
        check_forward_ad, check_backward_ad: which modes to check.
        fast_mode: compare one random projection of each Jacobian, in place of all of it.
        masked: vary only the stored elements of a sparse input.

    Example:
        >>> x = torch.tensor([1., 2.], dtype=torch.float64, requires_grad=True)
        >>> torch.autograd.gradcheck(torch.sin, x)
        True
        >>> torch.autograd.gradcheck(lambda x: x * x.detach(), x, raise_exception=False)
        False
    """
    if not (check_forward_ad or check_backward_ad):
        raise AssertionError("Expected at least one of check_forward_ad or check_backward_ad to be True")
    if check_batched_grad and not check_backward_ad:
        raise AssertionError("Setting check_batched_grad=True requires check_backward_ad to be True")
    if check_batched_forward_grad and not check_forward_ad:
        raise AssertionError("Setting check_batched_forward_grad=True requires check_forward_ad to be True")
    inputs = as_tuple(inputs)
    _check_inputs(inputs)
    func, inputs = _with_dense_inputs(func, inputs, bool(masked))
    checks = _Checks(Subject(func, inputs, eps, fast_mode), atol, rtol, nondet_tol)
    try:
        if check_backward_ad:
            checks.backward_mode()
            checks.zero_gradients(check_grad_dtypes)
        if check_forward_ad:
            checks.forward_mode()
        if check_batched_grad:
            checks.batched_gradients()
        if check_batched_forward_grad:
            checks.batched_tangents()
        if check_undefined_grad and check_backward_ad:
            checks.missing_gradients()
        if check_undefined_grad and check_forward_ad:
            checks.missing_tangents()
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """`gradcheck` of the gradients of `func`, as a function of its inputs and of `grad_outputs` (random by default)."""
    if not (check_fwd_over_rev or check_rev_over_rev):
        raise AssertionError("Expected at least one of check_fwd_over_rev or check_rev_over_rev to be True")
    if check_undefined_grad and not check_rev_over_rev:
        raise AssertionError("Setting check_undefined_grad=True requires check_rev_over_rev to be True")
    if check_batched_grad and not check_rev_over_rev:
        raise AssertionError("Setting check_batched_grad=True requires check_rev_over_rev to be True")
    inputs = as_tuple(inputs)
    if grad_outputs is None:
        rng = np.random.default_rng(0)
        outputs = filter(requires_grad, as_tuple(func(*inputs)))
        grad_outputs = [_random_seed(y, rng, gen_non_contig_grad_outputs).requires_grad_() for y in outputs]
    varied = [position for position, x in enumerate(inputs) if requires_grad(x)]

    def gradients(*args: Any) -> list[Any]:
        xs = [args[position].requires_grad_() for position in varied]  # forward mode passes detached duals
        ys = list(filter(requires_grad, as_tuple(func(*args[: len(inputs)]))))
        grads = grad(ys, xs, args[len(inputs) :], create_graph=True, allow_unused=True)
        return [tape_ops.dense(each) for each in grads if each is not None]

    return gradcheck(
        gradients,
        (*inputs, *as_tuple(grad_outputs)),
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        check_undefined_grad=check_undefined_grad,
        check_grad_dtypes=check_grad_dtypes,
        check_batched_grad=check_batched_grad,
        check_forward_ad=check_fwd_over_rev,
        check_backward_ad=check_rev_over_rev,
        fast_mode=fast_mode,
        masked=masked,
    )


def _random_seed(like: Any, rng: np.random.Generator, with_gaps: bool = False) -> Any:
    seed = tensor_like(like, _random_direction(like, rng))
    return primitives.STACK(seed, seed, dim=-1)[..., 0].data if with_gaps else seed


def _random_direction(like: Any, rng: np.random.Generator) -> Array:
    return np.sum([unit * rng.uniform(-1, 1, like.numel()) for unit in units_of(like)], axis=0)


def _check_inputs(inputs: Sequence[Any]) -> None:
    if not any(map(requires_grad, inputs)):
        raise ValueError("gradcheck expects at least one input tensor to require gradient, but none of them does.")
    for index, x in enumerate(inputs):
        if not requires_grad(x):
            continue
        if x.dtype not in (dtypes.float64, dtypes.complex128):
            warnings.warn(
                f"Input #{index} requires gradient and is not a double precision floating point or complex. "
                "Rounding will probably make this check fail.",
                stacklevel=3,
            )
        if not x.is_sparse and any(size > 1 and not step for size, step in zip(x.shape, x.stride(), strict=True)):
            raise RuntimeError(
                f"The {index}th input has a dimension with stride 0. gradcheck moves each element alone, "
                "so call .contiguous() on the input first."
            )


def _with_dense_inputs(func: Callable[..., Any], inputs: Sequence[Any], masked: bool) -> tuple[Any, Sequence[Any]]:
    """The same function of the values of each sparse input: the stored ones if `masked`, and else all."""
    patterns, stand_ins = {}, list(inputs)
    for position, x in enumerate(inputs):
        if requires_grad(x) and x.is_sparse:
            dense = x.detach().to_dense()
            pattern = x.detach().coalesce() if masked else dense.new_ones(x.shape).to_sparse(x.sparse_dim())
            patterns[position] = pattern
            stand_ins[position] = dense[tuple(pattern.indices())].clone().requires_grad_()

    def of_values(*args: Any) -> Any:
        from eagergrad._ops.sparse.conversion import sparse_coo_tensor  # this module loads before the ops

        rebuilt = list(args)
        for position, pattern in patterns.items():
            rebuilt[position] = sparse_coo_tensor(pattern.indices(), args[position], pattern.shape).coalesce()
            if rebuilt[position].requires_grad:
                rebuilt[position].register_hook(functools.partial(_check_sparse_dim, pattern.sparse_dim()))
        return func(*rebuilt)

    return (of_values if patterns else func), stand_ins


def _check_sparse_dim(expected: int, gradient: Any) -> None:
    if gradient is not None and gradient.is_sparse and gradient.sparse_dim() != expected:
        raise GradcheckError(
            f"grad is sparse tensor, but has incorrect sparse_dim {gradient.sparse_dim()}, expected {expected}"
        )


class _WithoutGradient(Function):
    """Sends None back, whatever it receives."""

    @staticmethod
    def forward(ctx: Any, x: Any) -> Any:
        return x.clone()

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> None:
        return None


@dataclasses.dataclass
class _Checks:
    subject: Subject
    atol: float
    rtol: float
    nondet_tol: float

    @property
    def _live(self) -> list[Any]:
        return [y for y in self.subject.outputs if y.requires_grad]

    def backward_mode(self) -> None:
        subject = self.subject
        if not self._live:
            self._constant_function()
        for o, y in enumerate(subject.outputs):
            for part in reversed(units_of(y)) if y.requires_grad else ():
                blocks, again = subject.backward(o, part), subject.backward(o, part)
                for i, x in enumerate(subject.varied):
                    if np.any(np.abs(blocks[i] - again[i]) > self.nondet_tol):
                        raise GradcheckError(
                            "Backward is not reentrant: two passes with the same gradient gave results that differ "
                            f"by more than nondet_tol={self.nondet_tol}."
                        )
                    slopes = [subject.numerical(i, o, unit) for unit in units_of(x)]
                    slopes = [slope.real if part == 1 else slope.imag for slope in slopes]
                    numerical = slopes[0] if len(slopes) == 1 else slopes[0] + 1j * slopes[1]
                    self._compare(numerical, blocks[i], f"{_part(y, part, 'outputs')}Jacobian", i, o)

    def _constant_function(self) -> None:
        for (i, x), o in itertools.product(enumerate(self.subject.varied), range(len(self.subject.outputs))):
            if any(self.subject.numerical(i, o, unit).any() for unit in units_of(x)):
                raise GradcheckError("Numerical gradient for function expected to be zero: no output requires grad.")

    def forward_mode(self) -> None:
        for i, x in enumerate(self.subject.varied):
            for unit in reversed(units_of(x)):
                for o, block in enumerate(self.subject.forward(i, unit)):
                    what = f"{_part(x, unit, 'inputs')}Jacobian computed with forward mode"
                    self._compare(self.subject.numerical(i, o, unit), block, what, i, o)

    def _compare(self, numerical: Array, analytical: Array, what: str, i: int, o: int) -> None:
        subject, atol, note = self.subject, self.atol, ""
        if subject.fast:  # an error of atol in each element adds up to this in the projection
            atol *= subject.probes(subject.varied[i], is_input=True).sum()
            atol *= subject.probes(subject.outputs[o], is_input=False).sum()
            note = "These are random projections: pass fast_mode=False to see the whole Jacobians.\n"
        if not np.allclose(analytical, numerical, self.rtol, atol):
            raise GradcheckError(
                f"{what} mismatch for output {o} with respect to input {i},\n"
                f"numerical:{numerical}\nanalytical:{analytical}\n{note}"
            )

    def _gradients(self, roots: Sequence[Any], seeds: Sequence[Any], **options: Any) -> Sequence[Any]:
        return grad(roots, self.subject.varied, seeds, retain_graph=True, allow_unused=True, **options)

    def zero_gradients(self, check_dtypes: bool) -> None:
        if not self._live:
            return
        grads = self._gradients(self._live, [primitives.full(y._spec.type, 0) for y in self._live])
        for x, each in zip(self.subject.varied, grads, strict=True):
            if each is None:
                continue
            if each.layout is not x.layout:
                raise GradcheckError(f"grad is incorrect layout ({each.layout} is not {x.layout})")
            if check_dtypes and each.dtype is not x.dtype:
                raise GradcheckError(f"Gradient has dtype mismatch: {each.dtype} is not {x.dtype}")
            if flat_values(each).any():
                raise GradcheckError("backward not multiplied by grad_output")

    def missing_gradients(self) -> None:
        """Leave all the outputs without a gradient, and then each alone."""
        live = self._live
        choices = [range(len(live)), *([index] for index in range(len(live)) if len(live) > 1)]
        for missing in choices if live else ():
            roots = [_WithoutGradient.apply(y) if index in missing else y for index, y in enumerate(live)]
            try:
                grads = self._gradients(roots, [primitives.full(y._spec.type, 0) for y in live])
            except RuntimeError as error:
                warnings.warn(
                    "Backwards compatibility: New undefined gradient support checking feature is enabled by default. "
                    "Pass check_undefined_grad=False to skip it.",
                    stacklevel=3,
                )
                raise GradcheckError("Expected backward function to handle undefined output grads.") from error
            if any(each is not None and flat_values(each).any() for each in grads):
                raise GradcheckError(
                    "Expected all input grads to be undefined or zero when all output grads are undefined or zero."
                )

    def missing_tangents(self) -> None:
        rng = np.random.default_rng(0)
        for i, x in enumerate(self.subject.varied if len(self.subject.varied) > 1 else ()):
            direction = _random_direction(x, rng)
            with_zeros, without = (self.subject.tangents(i, direction, others_zero=zero) for zero in (True, False))
            for o, pair in enumerate(zip(with_zeros, without, strict=True)):
                if not np.allclose(*pair):
                    raise GradcheckError(
                        f"Mismatch in tangent values for output with index: {o} when the other inputs than {i} have "
                        f"an undefined tangent value. Got: {pair[1]} but expected: {pair[0]}"
                    )

    def batched_gradients(self) -> None:
        rng = np.random.default_rng(0)
        for o, y in enumerate(self._live):
            seeds = [_random_seed(y, rng) for _ in range(2)]
            batched = self._gradients([y], [primitives.STACK(*seeds, dim=0)], is_grads_batched=True)
            for row, seed in enumerate(seeds):
                for i, alone in enumerate(self._gradients([y], [seed])):
                    if alone is not None and not np.allclose(flat_values(batched[i][row]), flat_values(alone)):
                        raise GradcheckError(f"For output {o} and input {i}: batched gradient computation differs.")

    def batched_tangents(self) -> None:
        rng = np.random.default_rng(0)
        for i, x in enumerate(self.subject.varied):
            first, second = _random_direction(x, rng), _random_direction(x, rng)
            alone, _, after = (self.subject.tangents(i, each, others_zero=True) for each in (first, second, first))
            if not all(map(np.allclose, alone, after)):
                raise GradcheckError(f"For input {i}: a tangent depends on the others in its batch.")


def _part(tensor: Any, unit: complex, role: str) -> str:
    if not tensor.dtype.is_complex:
        return ""
    return f"While considering the {'real' if unit == 1 else 'imaginary'} part of complex {role} only, "


_OLD_NAMES = ["get_analytical_jacobian", "get_numerical_jacobian"]
if TYPE_CHECKING:
    from eagergrad.autograd import _old_jacobians

    get_analytical_jacobian = _old_jacobians.get_analytical_jacobian
    get_numerical_jacobian = _old_jacobians.get_numerical_jacobian

_lazy.attach(globals(), dict.fromkeys(_OLD_NAMES, "eagergrad.autograd._old_jacobians"))
