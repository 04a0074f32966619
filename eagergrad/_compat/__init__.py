"""PyTorch's names that libraries need only to exist. `table` lists them, and `_lazy` looks there last."""
