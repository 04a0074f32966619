"""Other ways to compute an op, chosen by device, dtype and shape.

An op keeps its one declaration, the reference. A variant replaces its forward kernel, residuals and rules together,
and gives the same outputs and first derivatives, to rounding. Everything else comes from the reference: the errors
for bad arguments, tangents, higher derivatives, and JAX's derivative of the forward kernel, which the checker
compares the variant's rules with. So a variant may use code that JAX cannot differentiate.

    ATTENTION = VariedOp("attention", reference, grads={...})
    BLOCKWISE = ATTENTION.add_variant("blockwise", forward, grads={...}, residuals=(...), pays=is_long)
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
from jax.custom_derivatives import SymbolicZero, zero_from_primal

from eagergrad._autograd import op_node, rules
from eagergrad._autograd.modes import is_recording, state
from eagergrad._autograd.op import Op
from eagergrad._backend import devices, dtypes, numbers, settings, value_checks
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import custom_jvp, jnp
from eagergrad._backend.scopes import kernel_tracing
from eagergrad._backend.warn_once import warn_once
from eagergrad._core.signature import Signature, signature_of
from eagergrad._core.spec import TensorType, tensor_type
from eagergrad._core.tensor import TensorBase

Condition = Callable[[Signature], bool]
_Function = Callable[..., Sequence[Any]]


def _differentiated_as(reference: _Function, function: _Function) -> _Function:
    """`function`, with the derivative of `reference`. Results beyond those of `reference` are constants."""
    wrapped = custom_jvp(lambda *values: list(function(*values)))

    def push_forward(values: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        varied = {p: each for p, each in enumerate(tangents) if each is not None and type(each) is not SymbolicZero}

        def of_varied(moved: dict[int, Any]) -> Sequence[Any]:
            with value_checks.collecting(None):
                return reference(*(moved.get(position, value) for position, value in enumerate(values)))

        pushed = jax.jvp(of_varied, ({position: values[position] for position in varied},), (varied,))[1]
        results = wrapped(*values)
        return results, [*pushed, *(zero_from_primal(each, symbolic_zeros=True) for each in results[len(pushed) :])]

    wrapped.defjvp(push_forward, symbolic_zeros=True)
    return wrapped


def _both_passes(signature: Signature, needed: tuple[bool, ...], operands: Sequence[Any], grads: Any = None) -> Any:
    """The forward kernel's results, and the needed gradients. The outputs stand in for `grads` by default."""
    op: Any = signature.kernel
    with value_checks.collecting(None):
        results = signature.evaluate(operands)
    if not any(needed):
        return results, []
    types = tuple(tensor_type(each.shape, dtypes.from_numpy(each.dtype), signature.device) for each in results)
    saved = rules.saves(op, needed)
    values = [*(operands[p] for p in saved.operands), *(results[n] for n in saved.results)]
    grads = results[: len(results) - len(op.residuals)] if grads is None else grads
    return results, rules.Backward(op, signature, types, needed).run([*grads, *values], recompute=False)


class _VariantBackward(rules.Backward):
    """The variant's own rules, which are differentiated as the reference's would be."""

    def run(self, values: Sequence[Any], *, recompute: bool) -> list[jax.Array]:
        def own(*values: Any) -> list[jax.Array]:
            return rules.Backward.run(self, values, recompute=False)

        def by_reference(*values: Any) -> Sequence[jax.Array]:
            assert isinstance(self.op, Variant)
            outputs = len(self.result_types) - len(self.op.residuals)
            grads, operands = values[:outputs], values[outputs : outputs + len(self.needed)]
            return _both_passes(self.signature._replace(kernel=self.op.reference), self.needed, operands, grads)[1]

        return list((_differentiated_as(by_reference, own) if recompute else own)(*values))


class Variant(Op):
    """It has the reference's name, operands, options and outputs, and makes the same value checks.

    applies: whether it can compute a call. It is also passed over if it has no rule for a gradient that is needed.
    pays: whether it is worth choosing. Both conditions may see a signature that the reference would reject.
    uses_library: a device may refuse it, so each signature is compiled on trial before it is relied on.
    """

    backward_class = _VariantBackward
    saves_all_operands = True  # for the reference

    def __init__(
        self,
        reference: Op,
        label: str,
        forward: Callable[..., Any],
        *,
        applies: Condition = lambda signature: True,
        pays: Condition = lambda signature: True,
        uses_library: bool = False,
        **declaration: Any,
    ) -> None:
        @functools.wraps(reference.forward)  # whose parameters name the operands
        def kernel(*operands: Any, **options: Any) -> Sequence[Any]:
            def outputs(*operands: Any) -> Sequence[Any]:
                results = _as_list(reference.forward(*operands, **options))
                return results[: len(results) - len(reference.residuals)]

            return _differentiated_as(outputs, lambda *operands: _as_list(forward(*operands, **options)))(*operands)

        kernel.__kwdefaults__ = reference.forward.__kwdefaults__  # type: ignore[attr-defined]
        super().__init__(reference.name, kernel, **declaration)
        self.reference, self.label = reference, label
        self.applies, self.pays, self.uses_library = applies, pays, uses_library

    def __repr__(self) -> str:
        return f"<Variant {self.label} of {self.name}>"


def _as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


class Preference(NamedTuple):
    """The variants that an op may choose, in order. `at_any_cost` takes one that applies, even if it does not pay."""

    variants: tuple[Variant, ...]
    at_any_cost: bool = False


# Replaced, never changed, so that a checkpoint can keep it: its recomputation must save the same residuals.
preferences: Mapping[VariedOp, Preference] = {}


class VariedOp(Op):
    """A reference declaration, which hands each call to the first preferred variant that suits it."""

    def __init__(self, name: str, forward: Callable[..., Any], **declaration: Any) -> None:
        super().__init__(name, forward, **declaration)
        self._inherited = {key: value for key, value in declaration.items() if key not in ("grads", "residuals")}
        self._declared = Preference(())

    @property
    def preference(self) -> Preference:
        """By default all its variants, in the order in which they were added."""
        return preferences.get(self, self._declared)

    @preference.setter
    def preference(self, preference: Preference) -> None:
        global preferences
        preferences = {**preferences, self: preference}

    def add_variant(self, label: str, forward: Callable[..., Any], **declaration: Any) -> Variant:
        """It takes the arguments of `Variant` and of `Op`. Only `grads` and `residuals` are not inherited."""
        variant = Variant(self, label, forward, **(self._inherited | declaration))
        self._declared = Preference((*self._declared.variants, variant))
        return variant

    def __call__(self, *operands: Any, out: Any = None, **options: Any) -> Any:
        # Interceptors see the reference. Their call of it comes back here, with the operands that they have made.
        if out is None and not state.interceptors:
            types = tuple(map(_type_of, operands))
            found = _suited(self.preference, settings.current, types, *options.items())
            if found:
                edges = op_node.collect_edges(self, operands) if is_recording() else None
                needed = tuple(map(bool, edges or [None] * len(operands)))
                for signature in found:
                    if _is_usable(signature, needed):
                        return signature.kernel(*operands, **options)  # type: ignore[operator]
        return super().__call__(*operands, out=out, **options)


def _type_of(operand: Any) -> Any:
    """`object` stands for whatever only the reference takes, or refuses."""
    if isinstance(operand, TensorBase):
        return object if operand._spec.sparse else operand._spec.type
    return None if operand is None else (numbers.normalize(operand) or (object,))[0]


@functools.lru_cache(maxsize=4096)
def _suited(preference: Preference, current: settings.Settings, types: Any, *options: Any) -> list[Signature]:
    """The signature of the call for each variant that suits it. Promotion reads the settings, so they are a key."""
    variants, at_any_cost = preference
    if not variants or object in types:
        return []
    signature = signature_of(variants[0].reference, types, dict(options))
    found = [each for each in variants if (at_any_cost or each.pays(signature)) and each.applies(signature)]
    if not found or signature.device is devices.META or not _is_valid(signature):
        return []
    return [signature._replace(kernel=each) for each in found]


def _abstract_operands(signature: Signature, sharding: Any = None) -> list[Any]:
    def abstract(type: Any) -> jax.ShapeDtypeStruct:
        if isinstance(type, TensorType):
            return jax.ShapeDtypeStruct(tuple(type.shape), type.dtype._numpy, sharding=sharding)
        return jax.ShapeDtypeStruct((), jnp.dtype(type), sharding=sharding)

    return [None if each is None else abstract(each) for each in signature.operands]


def _is_valid(signature: Signature) -> bool:
    try:
        with kernel_tracing(settings.current.matmul_precision):
            jax.eval_shape(functools.partial(_both_passes, signature, ()), _abstract_operands(signature))
    except Exception:  # the reference is then called, and raises it
        return False
    return True


@functools.lru_cache(maxsize=4096)
def _is_usable(signature: Signature, needed: tuple[bool, ...]) -> bool:
    """The trial includes the backward pass, since by then it would be too late to choose again."""
    variant = signature.kernel
    assert isinstance(variant, Variant)
    if any(wanted and variant.rule_at(position) is None for position, wanted in enumerate(needed)):
        return False
    if not variant.uses_library:
        return True
    placed = jax.sharding.make_single_device_sharding(devices.to_jax(signature.device))
    try:
        with kernel_tracing(settings.current.matmul_precision):
            trial = jax.jit(functools.partial(_both_passes, signature, needed))
            trial.lower(_abstract_operands(signature, placed)).compile()
    except Exception as error:  # libraries refuse with errors of every class
        reason = str(error).strip().partition("\n")[0]
        message = f"{signature.device} refused the {variant.label} kernel of {variant.name}, so a slower one is used"
        warn_once(_first_refusals.setdefault(variant, f"{message}: {reason}"), caller_level())
        return False
    return True


_first_refusals: dict[Variant, str] = {}
