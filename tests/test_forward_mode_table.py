"""The tangents of the op table's rows against PyTorch's: plain, in place, and through the backward pass."""

import zlib

import pytest
import torch
from op_table import ROWS, Case, assert_same, skip_unless, smooth_samples, tensors_in, tolerance_of

import eagergrad as eg

ONE_ROW_IN = 16  # by default; `--every-row` and `make test-ops` check them all

pytestmark = [pytest.mark.op_table, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")]


def pytest_generate_tests(metafunc):
    everything = any(metafunc.config.getoption(name) for name in ("--every-row", "--every-sample", "keyword"))
    metafunc.parametrize("row", [row for row in ROWS if everything or not zlib.crc32(row.id.encode()) % ONE_ROW_IN])


def plain(case, tensors):
    return case(tensors)


def in_place(case, tensors):
    (first, *rest), kwargs = case.arguments([tensor.clone() for tensor in tensors])
    return tensors_in(getattr(first, f"{case.row.name.removeprefix('Tensor.')}_")(*rest, **kwargs), case.framework)


def gradients(case, tensors):
    outputs = case(tensors)
    return case.pull_back(outputs, [tensor for tensor in tensors if tensor.requires_grad], case.cotangents(outputs))


def tangents_of(form, case):
    ad = case.framework.autograd.forward_ad
    with ad.dual_level():
        duals = map(ad.make_dual, case.leaves, case.cotangents(case.leaves, seed=2))
        pairs = map(ad.unpack_dual, form(case, case.with_leaves(duals)))
        return [case.framework.zeros_like(value) if tangent is None else tangent for value, tangent in pairs]


def differences_of(form, case, step=1e-6):
    def at(distance):
        moves = zip(case.leaves, case.cotangents(case.leaves, seed=2), strict=True)
        return form(case, case.with_leaves([(x + distance * move).detach().requires_grad_() for x, move in moves]))

    return [(ahead - behind) / (2 * step) for ahead, behind in zip(at(step), at(-step), strict=True)]


def test_tangents_match_pytorch(row, every_sample):
    has_in_place = row.via is None and hasattr(torch.Tensor, f"{row.name.removeprefix('Tensor.')}_")
    compared = 0
    for sample in smooth_samples(row, every_sample):
        ours, theirs = Case(eg, row, sample), Case(torch, row, sample)
        for form in (plain, gradients, *[in_place] * has_in_place) if ours.leaves else ():
            try:
                expected = tangents_of(form, theirs)
            except (RuntimeError, TypeError, AttributeError):
                continue  # PyTorch has no forward mode for this call; test_op_table.py checks ours against backward
            tolerance = tolerance_of(*expected, *theirs.leaves, *theirs())
            found, what = tangents_of(form, ours), f"tangents of {form.__name__}"
            try:
                assert_same(found, expected, what, tolerance)
            except AssertionError:
                # Some of PyTorch's are wrong, as through the gradient of `det`. Differences of its values decide.
                assert_same(found, differences_of(form, theirs), what, max(tolerance, 1e-5))
            compared += 1
    skip_unless(compared, "PyTorch gives no tangents for these samples")
