"""Operators that users define by a schema, and call through `eagergrad.ops`."""
