"""The old home of `hub.load_state_dict_from_url`, as in `torch.utils.model_zoo`."""

from eagergrad import _lazy
from eagergrad.hub import load_state_dict_from_url as load_url
from eagergrad.hub import tqdm

__all__ = ["load_url", "tqdm"]

_lazy.attach(globals())
