"""The tape: the graph and its engine, and above them the recording of ops. Knows nothing of the op library."""

from eagergrad._autograd import primitives  # binds `tape_ops`
