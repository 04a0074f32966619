"""Run a kernel on NumPy, so that a call which may never recur compiles nothing.

There are two routes, and both end in one table of primitives (`primitives`), named as JAX names them.

- `direct` runs the kernel's own source on `HostArray`s, with `jnp` and `lax` switched to the table in `functions`.
  It needs no trace, which would cost twenty times what a small call does.
- `jaxprs` runs a traced kernel, equation by equation. It takes whatever the direct route gives up on.

No array is ever changed in place once it has been returned, so results may be views of their operands.
"""
