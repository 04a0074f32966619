"""Reductions, scans, sorting and selection."""
