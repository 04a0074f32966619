"""Runs calls on arrays: when, in which tier, and into whose memory. It knows no tensor and no tape.

`queue` is the way in, and `policy` has every threshold. "The runtime" in docs/design.md explains the whole.
"""
