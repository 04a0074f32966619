"""Every op's samples through `as_jax`, under an outer `jit`, `grad` and `vmap` with 64-bit types off."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from op_table import ROWS, Case, smooth_samples, to_numpy, tolerance_of

import eagergrad as eg

pytestmark = [pytest.mark.op_table, pytest.mark.filterwarnings("ignore::UserWarning")]

# Each row is one large compilation, so by default only these run: they are the likeliest to need 64-bit types.
_HARDEST = {"argmax", "cumsum", "gather", "index_put", "linalg.solve", "nn.functional.cross_entropy", "sort"}


def pytest_generate_tests(metafunc):
    options = metafunc.config.option
    rows = [param for param in ROWS if param.values[0].traceable]
    is_whole = options.every_sample or options.every_row
    metafunc.parametrize("row", [param for param in rows if is_whole or param.values[0].name in _HARDEST])


def narrow(tensor):
    values = to_numpy(tensor).astype(tensor.dtype._numpy)
    return values.astype(jax.dtypes.canonicalize_dtype(values.dtype))


def test_under_jit_grad_and_vmap(row, every_sample):
    for sample in smooth_samples(row, every_sample):
        case = Case(eg, row, sample)
        eg.manual_seed(0)
        outputs = case()
        cotangents = case.cotangents(outputs)
        live = [number for number, output in enumerate(outputs) if output.requires_grad]
        varied = [number for number, tensor in enumerate(case.tensors) if tensor.requires_grad]
        expected = outputs, case.pull_back(outputs, case.leaves, cotangents)

        @eg.as_jax
        def function(tensors, case=case):
            eg.manual_seed(0)
            return case([tensor.to(like.dtype) for tensor, like in zip(tensors, case.tensors, strict=True)])

        def loss(leaves, arrays, function=function, varied=varied, live=live, cotangents=cotangents):
            results = function([*(dict(enumerate(arrays)) | dict(zip(varied, leaves, strict=True))).values()])
            return sum(((results[n] * narrow(cotangents[n]).conj()).real.sum() for n in live), jnp.zeros(())), results

        def both(arrays, loss=loss, varied=varied):
            grads, results = jax.grad(loss, has_aux=True)([arrays[number] for number in varied], arrays)
            return results, [grad.conj() for grad in grads]

        batch = [np.stack([narrow(tensor)] * 2) for tensor in case.tensors]
        found = jax.jit(jax.vmap(both, axis_size=2))(batch)
        tolerance = max(1e-5, tolerance_of(*outputs, *case.leaves))
        for ours, theirs in zip(jax.tree.leaves(found), map(narrow, jax.tree.leaves(expected)), strict=True):
            assert (ours.dtype, ours.shape[1:]) == (theirs.dtype, theirs.shape)
            wide = np.asarray(ours)[1].astype(complex), theirs.astype(complex)
            np.testing.assert_allclose(*wide, rtol=tolerance, atol=tolerance)
