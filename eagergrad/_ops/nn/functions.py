"""This family's functions in the top-level namespace."""
