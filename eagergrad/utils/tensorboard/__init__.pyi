# Written by `python -m eagergrad._stubs`. Do not edit.
"""Logs for TensorBoard, as in `torch.utils.tensorboard`. It needs the `tensorboard` package."""

from tensorboard.summary.writer.record_writer import RecordWriter
from eagergrad import _lazy
from eagergrad.utils.tensorboard.writer import FileWriter, SummaryWriter

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import summary, writer

__all__ = ['FileWriter', 'RecordWriter', 'SummaryWriter', 'summary', 'writer']
