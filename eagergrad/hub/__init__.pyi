# Written by `python -m eagergrad._stubs`. Do not edit.
"""Pretrained weights and models, as in `torch.hub`."""

from urllib.parse import urlparse
from urllib.request import Request, urlopen
from eagergrad import _lazy
from eagergrad.hub._downloads import (
    DEFAULT_CACHE_DIR, ENV_TORCH_HOME, ENV_XDG_CACHE_HOME, HASH_REGEX, READ_DATA_CHUNK, _get_torch_home,
    download_url_to_file, get_dir, load_state_dict_from_url, set_dir, tqdm
)
from eagergrad.hub._entry_points import entry_points as list
from eagergrad.hub._entry_points import help, load

__all__ = [
    'DEFAULT_CACHE_DIR', 'ENV_TORCH_HOME', 'ENV_XDG_CACHE_HOME', 'HASH_REGEX', 'READ_DATA_CHUNK', 'Request',
    '_get_torch_home', 'download_url_to_file', 'get_dir', 'help', 'list', 'load', 'load_state_dict_from_url', 'set_dir',
    'tqdm', 'urlopen', 'urlparse'
]
