"""XLA accepts the name of a pass that it no longer has, so only the compiled program shows that an option works."""

import jax
import numpy as np

from eagergrad._runtime import options


def test_barriers_keep_ops_from_fusing():
    def product_then_sum(x):
        return jax.lax.optimization_barrier(x * x) + x

    def fuses(options):
        text = jax.jit(product_then_sum).lower(np.ones(64, np.float32)).compile(dict(options)).as_text()
        return any(" multiply(" in computation and " add(" in computation for computation in text.split("\n}\n"))

    assert fuses(()) and not fuses(options.KEEP_BARRIERS)
