"""Between tensors and the user's JAX code, in both directions.

`call_jax` makes a JAX function an op, and `dlpack` reads other libraries' arrays. The other files serve `as_jax`,
which wraps a function of tensors in a `jax.custom_vjp`: `pure_call` converts its arguments and results, `purity` keeps
it from outside state, `pullback` traces its backward pass, and `second_order` differentiates that pass again.

A **cotangent** is a gradient in JAX's convention, and a **grad output** one in the tape's; they are conjugates.
A tracer that the function has captured is **lifted** when it is passed to the `custom_vjp` as an argument.
"""
