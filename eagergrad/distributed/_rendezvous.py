"""How the ranks find each other, through `jax.distributed`.

JAX's coordinator runs only for as long as it takes to connect them. If it stayed, it would abort every process when
rank 0 ended, and would keep a rank that has failed from exiting until the others did. Without it, a rank that is gone
is an ordinary exception in the others' next collective. The price is that each new set of ranks needs another meeting.
"""

from __future__ import annotations

import contextlib
import ipaddress
import os
import socket
import sys
import time
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import jax

from eagergrad._runtime import restart
from eagergrad.distributed._channel import DistNetworkError, DistStoreError

T = TypeVar("T")
_POLL_SECONDS = 0.02
_MOST_SECONDS = 2**30  # JAX takes a 32-bit number


class Meeting(NamedTuple):
    host: str
    port: int
    rank: int
    size: int


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise ValueError(
            f"Error initializing torch.distributed using env:// rendezvous: environment variable {name} expected, but "
            "not set. Start the program with `eagergrad run --nproc-per-node N`, which sets it."
        )
    return os.environ[name]


def arrange(init_method: str, rank: int, size: int, seconds: float) -> Meeting:
    """Where this process meets the others, and as which of how many. A rank or size of -1 was not given."""
    url = urllib.parse.urlparse(init_method)
    if url.scheme not in ("env", "tcp", "file"):
        raise RuntimeError(f"No rendezvous handler for {url.scheme}://. Use env://, tcp://HOST:PORT or file://PATH.")
    query = dict(urllib.parse.parse_qsl(url.query))

    def number(given: int, name: str) -> int:
        if given == -1 and name not in query and url.scheme != "env":
            raise ValueError(f"Error initializing torch.distributed using {url.scheme}://: {name} parameter missing")
        return given if given != -1 else int(query.get(name) or _variable(name.upper()))

    rank, size = number(rank, "rank"), number(size, "world_size")
    if not 0 <= rank < size:
        raise ValueError(f"Invalid rank {rank} for a world_size of {size}")
    if url.scheme == "env":
        host, port = _variable("MASTER_ADDR"), int(_variable("MASTER_PORT"))
    elif url.scheme == "file":
        host, port = _address_in_file(Path(url.path), rank, seconds)
    elif url.hostname is None or url.port is None:
        raise ValueError(
            f"Error initializing torch.distributed using tcp://: host or port number missing: {init_method}"
        )
    else:
        host, port = url.hostname, url.port
    if not (0 < port < 2**16 or (port == 0 and size == 1)):
        raise ValueError(f"port must have value from 1 to 65535 but was {port}.")
    return Meeting("127.0.0.1" if host == "localhost" else host, port, rank, size)


def _address_in_file(path: Path, rank: int, seconds: float) -> tuple[str, int]:
    if rank == 0:
        path.write_text(f"{socket.gethostbyname(socket.gethostname())} {free_port()}\n")

    def read() -> tuple[str, int]:
        host, port = path.read_text().split("\n")[-2].split()  # only a whole line has its end
        return host, int(port)

    return _retry(read, seconds, f"rank 0 to write {path}")


def forget(init_method: str, rank: int) -> None:
    """Remove the file that named a meeting, which would mislead the next one."""
    url = urllib.parse.urlparse(init_method)
    if url.scheme == "file" and rank == 0:
        Path(url.path).unlink(missing_ok=True)


def _retry(attempt: Callable[[], T], seconds: float, awaited: str) -> T:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, IndexError):
            return attempt()
        time.sleep(_POLL_SECONDS)
    raise DistStoreError(f"Timed out after {seconds:g} seconds waiting for {awaited}")


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return False


def _check_port(meeting: Meeting) -> None:
    """gRPC would share a port that another job has, or crash."""
    host = meeting.host if _is_loopback(meeting.host) else ""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, meeting.port), family=family).close()
    except OSError as error:
        raise DistNetworkError(f"The coordinator cannot listen on port {meeting.port}: {error.strerror}") from None


@contextlib.contextmanager
def _without_greetings() -> Iterator[None]:
    """Gloo announces each connection on standard output, which belongs to the program."""
    sys.stdout.flush()
    saved = os.dup(1)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@contextlib.contextmanager
def coordinated(meeting: Meeting, seconds: float) -> Iterator[None]:
    """In this block JAX has the devices of every rank, and can connect any of them."""
    if meeting.size == 1:
        yield
    elif jax.distributed.is_initialized():  # by the program, which then also decides when it ends
        if (jax.process_index(), jax.process_count()) != (meeting.rank, meeting.size):
            raise ValueError(
                f"This is rank {meeting.rank} of {meeting.size}, but jax.distributed has made it process "
                f"{jax.process_index()} of {jax.process_count()}"
            )
        with _without_greetings():
            yield
    else:
        restart.with_new_backends(lambda: _initialize(meeting, seconds))
        with _without_greetings():
            yield
        jax.distributed.shutdown()


def _initialize(meeting: Meeting, seconds: float) -> None:
    host, port, rank, size = meeting
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    if rank == 0:
        _check_port(meeting)
    else:  # JAX would wait a second between attempts, and abort the process after the last
        _retry(lambda: socket.create_connection((host, port), seconds).close(), seconds, f"rank 0 at {address}")
    if _is_loopback(host) and os.environ.keys() & {"grpc_proxy", "http_proxy", "https_proxy"}:
        os.environ.setdefault("no_grpc_proxy", host)
    if (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) == 1:
        os.environ.setdefault("PJRT_NPROC", "2")  # a compiled step holds one of XLA's threads while its collective runs
    preempts = jax.config.values["jax_enable_preemption_service"]
    jax.config.update("jax_enable_preemption_service", False)  # it would catch SIGTERM, and keep the rank alive
    try:
        jax.distributed.initialize(
            address,
            size,
            rank,
            cluster_detection_method="deactivate",
            initialization_timeout=min(int(seconds) + 1, _MOST_SECONDS),
            coordinator_bind_address=address if _is_loopback(host) else None,
        )
    finally:
        jax.config.update("jax_enable_preemption_service", preempts)
