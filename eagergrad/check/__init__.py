"""Find where the tape, JAX, finite differences, PyTorch and a JAX port disagree."""

from eagergrad.check._every_node import every_node
from eagergrad.check._examination import gradients
from eagergrad.check._weight_map import map_weights

__all__ = ["every_node", "gradients", "map_weights"]
