"""Logs for TensorBoard, as in `torch.utils.tensorboard`. It needs the `tensorboard` package."""

try:
    from tensorboard.summary.writer.record_writer import RecordWriter
except ModuleNotFoundError as error:
    error.add_note("eagergrad.utils.tensorboard needs the tensorboard package: pip install tensorboard")
    raise

from eagergrad import _lazy
from eagergrad.utils.tensorboard.writer import FileWriter, SummaryWriter

__all__ = ["FileWriter", "RecordWriter", "SummaryWriter"]

_lazy.attach(globals())
