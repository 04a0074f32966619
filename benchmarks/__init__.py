"""eagergrad beside PyTorch and JAX, on one device: `python -m benchmarks --help`."""
