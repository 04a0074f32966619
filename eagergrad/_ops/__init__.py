"""The op library, one package per family.

A module declares its ops, lists the public functions in `__all__`, and names the `Tensor` methods in a class
called `Methods`. The family's `functions` and `methods` modules gather those.
"""
