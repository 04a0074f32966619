"""Function transforms, as in `torch.func`."""

from eagergrad import _lazy
from eagergrad.func._batching import vmap
from eagergrad.func._derivatives import grad, grad_and_value, jvp, vjp
from eagergrad.func._identities import debug_unwrap, functionalize
from eagergrad.func._jacobians import hessian, jacfwd, jacrev
from eagergrad.func._linearizing import linearize
from eagergrad.func._modules import functional_call, replace_all_batch_norm_modules_, stack_module_state
from eagergrad.func._rearranging import rearrange

__all__ = [
    "debug_unwrap",
    "functional_call",
    "functionalize",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "linearize",
    "rearrange",
    "replace_all_batch_norm_modules_",
    "stack_module_state",
    "vjp",
    "vmap",
]

_lazy.attach(globals())
