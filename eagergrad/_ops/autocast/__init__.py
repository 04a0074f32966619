"""Automatic mixed precision: which dtype each op runs in, and the interceptor that casts its operands."""
