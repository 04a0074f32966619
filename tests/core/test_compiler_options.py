"""XLA accepts the name of a pass that it no longer has, so only the compiled program shows that an option works."""

import jax
import numpy as np

from eagergrad._runtime import options


def test_barriers_keep_ops_from_fusing():
    def fuses(between):
        product_then_sum = jax.jit(lambda x: between(x * x) + x)
        text = product_then_sum.lower(np.ones(64, np.float32)).compile(dict(options.KEEP_BARRIERS)).as_text()
        return any(" multiply(" in computation and " add(" in computation for computation in text.split("\n}\n"))

    assert fuses(lambda product: product) and not fuses(jax.lax.optimization_barrier)
