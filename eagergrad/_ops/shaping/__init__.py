"""Ops that copy elements into a new shape, dtype or place."""
