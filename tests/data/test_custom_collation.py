"""Collation with a table of functions by type."""

from fractions import Fraction

import numpy as np
import pytest

import eagergrad as eg
from eagergrad.utils.data import _collate, default_collate


def test_a_type_can_be_added_to_the_default_table(monkeypatch):
    monkeypatch.setitem(_collate.default_collate_fn_map, Fraction, lambda batch, *, collate_fn_map: sum(batch))
    batch = default_collate([{"share": Fraction(1, 4), "label": label} for label in (3, 5)])
    assert (batch["share"], batch["label"].tolist()) == (Fraction(1, 2), [3, 5])


def test_arrays_reach_the_function_for_tensors(monkeypatch):
    monkeypatch.setitem(_collate.default_collate_fn_map, eg.Tensor, lambda batch, *, collate_fn_map: eg.cat(batch))
    assert default_collate([np.ones(1), np.ones(2)]).shape == (3,)


def test_a_table_of_ones_own_replaces_the_default():
    table = {int: lambda batch, *, collate_fn_map: "int", bool: lambda batch, *, collate_fn_map: "bool"}
    assert _collate.collate([(1, True), (2, False)], collate_fn_map=table) == ["int", "bool"]
    with pytest.raises(TypeError, match="batch must contain"):
        _collate.collate([1.5], collate_fn_map=table)
