"""Ops that show a storage through another window."""
