"""Find where the tape, JAX, finite differences and PyTorch disagree about a gradient."""

from eagergrad.check._every_node import every_node
from eagergrad.check._examination import gradients

__all__ = ["every_node", "gradients"]
