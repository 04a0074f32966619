"""The cache folder, and downloads into it."""

from __future__ import annotations

import hashlib
import io
import os
import re
import sys
import uuid
import warnings
import zipfile
from typing import Any, Self
from urllib.parse import urlparse
from urllib.request import Request, urlopen

import eagergrad

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")  # the "bfd8deac" of "resnet18-bfd8deac.pth"
ENV_TORCH_HOME, ENV_XDG_CACHE_HOME, DEFAULT_CACHE_DIR = "TORCH_HOME", "XDG_CACHE_HOME", "~/.cache"
READ_DATA_CHUNK = 2**17

_chosen_dir: str | None = None


class _Progress:
    """Takes the place of `tqdm` where that is not installed. Other arguments than these only style its bar."""

    def __init__(self, total: int | None = None, disable: bool = False, **style: Any) -> None:
        self.total, self.disable, self.n = total, disable, 0

    def update(self, n: int = 1) -> None:
        self.n += n
        if not self.disable:
            done = f"{self.n / self.total:.1%}" if self.total else f"{self.n} bytes"
            print(f"\r{done}", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if not self.disable:
            print(file=sys.stderr)
        self.disable = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


tqdm: Any
try:
    from tqdm import tqdm  # type: ignore[no-redef]
except ImportError:
    tqdm = _Progress


def _get_torch_home() -> str:
    usual = os.path.join(os.environ.get(ENV_XDG_CACHE_HOME, DEFAULT_CACHE_DIR), "torch")
    return os.path.expanduser(os.environ.get(ENV_TORCH_HOME, usual))


def get_dir() -> str:
    """The cache folder, which is PyTorch's: what `set_dir` set, else `$TORCH_HOME/hub`, else `~/.cache/torch/hub`."""
    if os.environ.get("TORCH_HUB"):
        warnings.warn("TORCH_HUB is deprecated, please use env TORCH_HOME instead", stacklevel=2)
    return os.path.join(_get_torch_home(), "hub") if _chosen_dir is None else _chosen_dir


def set_dir(d: str | os.PathLike[str]) -> None:
    """Use another cache folder."""
    global _chosen_dir
    _chosen_dir = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Fetch a file. It appears at `dst` only once it is whole, and its SHA-256 starts with `hash_prefix`."""
    dst = os.path.expanduser(dst)
    partial, digest, received = f"{dst}.{uuid.uuid4().hex}.partial", hashlib.sha256(), 0
    with urlopen(Request(url, headers={"User-Agent": "torch.hub"})) as response:
        length = response.headers.get("Content-Length", "")
        total = int(length) if length.isdigit() else None
        try:
            with (
                open(partial, "xb") as file,
                tqdm(total=total, disable=not progress, unit="B", unit_scale=True, unit_divisor=1024) as bar,
            ):
                while chunk := response.read(READ_DATA_CHUNK):
                    received += file.write(chunk)
                    digest.update(chunk)
                    bar.update(len(chunk))
            if total is not None and received < total:
                raise RuntimeError(f"The download of {url} broke off after {received} of {total} bytes")
            if hash_prefix is not None and not digest.hexdigest().startswith(hash_prefix):
                raise RuntimeError(f'invalid hash value (expected "{hash_prefix}", got "{digest.hexdigest()}")')
            os.replace(partial, dst)
        finally:
            if os.path.exists(partial):
                os.remove(partial)


def load_state_dict_from_url(
    url: str,
    model_dir: str | os.PathLike[str] | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """`load` a checkpoint from `model_dir`, by default `get_dir()/checkpoints`, and fetch it first if it is not there.

    With `check_hash`, a download must match the start of the SHA-256 that its name has, as in `name-bfd8deac.pth`.
    """
    folder = os.path.join(get_dir(), "checkpoints") if model_dir is None else os.fspath(model_dir)
    name = os.path.basename(urlparse(url).path) if file_name is None else file_name
    if not name:
        raise ValueError(f"The URL {url} ends in no file name. Pass file_name.")
    os.makedirs(folder, exist_ok=True)
    path = os.path.join(folder, name)
    if not os.path.exists(path):
        print(f'Downloading: "{url}" to {path}')
        named_hash = HASH_REGEX.search(name) if check_hash else None
        download_url_to_file(url, path, named_hash[1] if named_hash else None, progress)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
            if len(members) == 1:  # a checkpoint that was compressed by hand; an archive of `save` has more
                message = "Falling back to the old format < 1.6, a zip of one checkpoint. Save it again with `save`."
                warnings.warn(message, FutureWarning, stacklevel=2)
                return eagergrad.load(io.BytesIO(archive.read(members[0])), map_location, weights_only=weights_only)
    return eagergrad.load(path, map_location=map_location, weights_only=weights_only)
