"""Upkeep of the cache on disk. `test_run.py` has it under a real program."""

import os
import sys
import zlib

from eagergrad._cli import kernel_cache

WHOLE = zlib.compress(bytes(range(256)) * 8)


def names(folder):
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))


def test_only_broken_entries_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "zstandard", None)
    files = {"whole-cache": WHOLE, "other-compressor-cache": b"\x28\xb5\x2f\xfd", "notes": b""}
    broken = {"cut-cache": WHOLE[:-1], "empty-cache": b"", "zeros-cache": bytes(99)}
    for name, contents in (files | broken).items():
        (tmp_path / name).write_bytes(contents)
    kernel_cache.drop_broken(tmp_path)
    assert names(tmp_path) == sorted(files)
    os.truncate(tmp_path / "whole-cache", 9)
    kernel_cache.drop_broken(tmp_path)
    assert "whole-cache" not in names(tmp_path)


def test_a_folder_that_is_not_there_yet_is_left_to_jax(tmp_path):
    kernel_cache.drop_broken(tmp_path / "absent")
    assert names(tmp_path) == []


def test_the_entries_unused_for_longest_go_first(tmp_path, monkeypatch):
    for name, read, written in [("a-cache", 9, 1), ("b-cache", 2, 2), ("c-cache", 3, 3), ("notes", 0, 0)]:
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (read, written))
    kernel_cache.trim(tmp_path, 25)
    assert names(tmp_path) == ["a-cache", "c-cache", "notes"]
    monkeypatch.setattr(kernel_cache, "_MOST_ENTRIES", 1)
    kernel_cache.trim(tmp_path, 25)
    assert names(tmp_path) == ["a-cache", "notes"]
