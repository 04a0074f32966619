"""The tape: metadata, nodes, saved tensors, view history and the engine. Knows nothing of the op library."""

# Recording an op needs nodes whose backward passes are themselves ops. They refer to `primitives`
# only when they run, so the cycle resolves as long as it is entered here.
from eagergrad._autograd import primitives
