"""Every threshold of the runtime, with the measurement behind it.

Times are in nanoseconds, as measured on 2 cores of an AMD EPYC with JAX 0.10 and NumPy 2.4. They price counted work.
No clock is ever read, so a program takes the same decisions, and gives the same bits, on every run.
"""

from __future__ import annotations

import os
from typing import NamedTuple

_MB = 2**20

_JIT = os.environ.get("EAGERGRAD_JIT") or "auto"
if _JIT not in ("auto", "always"):
    raise ValueError(f"EAGERGRAD_JIT must be 'auto' or 'always', but it is {_JIT!r}")
# Compile every kernel at first sight, on a CPU too.
always_compiles = _JIT == "always"

# What interpreting costs, over running compiled code

CALL = 40_000  # the kernel's own Python, or a launch
STEP = 5_000  # a primitive, on arrays of any size
ELEMENT = 0.5  # an element of one float32 pass
# An element of these costs so many passes.
SLOW_PRIMITIVES = {
    **dict.fromkeys(("erf", "erf_inv", "erfc", "cummax", "cummin", "cumprod", "cumsum", "fft", "gather", "pow"), 6),
    **dict.fromkeys(("scatter", "scatter-add", "scatter-max", "scatter-min", "scatter-mul"), 8),
    **dict.fromkeys(("digamma", "lgamma", "sort", "top_k"), 40),
}
MULTIPLICATION = 0.004  # a quarter of what one takes: NumPy's products are about as fast as XLA's
# A product of few rows is bound by reading its matrix. NumPy is as fast at that, but its threads then spin for
# longer than a token takes to decode, on the cores that XLA needs.
MULTIPLICATIONS_OF_A_READ = 16
ROUNDS_OF_A_WHILE_LOOP = 8  # a guess, since a traced loop does not say

# What compiling costs

COMPILATION = 45e6  # tracing, lowering and compiling a trivial kernel
COMPILED_STEP = 2.5e6  # each further primitive, at the most: in a long fused program it is a quarter of this
TRACE = 5e6  # tracing alone, which lets a value check be made ahead of its kernel
# A call is compiled once interpreting it has cost as much as compiling would, so neither can waste more than the
# other. A worker thread starts on it at this share, and so is usually done in time.
HEAD_START = 0.6
# What has run in this many training steps, and in at least this share of them, belongs to a loop of fixed shapes.
# Such a loop seldom stops soon, so from then on its work counts many times over. Small models then reach their full
# speed in 25 to 40 steps. Without that, a small transformer takes 200.
STEPS_OF_A_STEADY_LOOP, SHARE_OF_A_STEADY_LOOP, STEADY_WEIGHT = 16, 0.25, 24
# After this many training steps in a row that each touch so many bytes, whatever they share is compiled at once.
# Interpreted, a step of ResNet-50 takes three times as long, and ends up paying for its layers both alone and fused.
STEPS_OF_A_HEAVY_LOOP, BYTES_OF_A_HEAVY_STEP = 3, 128 * _MB
# One pass over this many elements is a twentieth of a compilation. With more, a call is traced, and priced, first.
MOST_UNTRACED_ELEMENTS = 2**22 + 2**20

# Fusing

# A call's load is in launches: its own, and as many more as its bytes take. The queue runs once its load passes the
# usual one and its first call comes round again, so that the sequences of a loop are alike; or at the most. Half
# these loads cost a loop of tiny ops 6 to 12%, and twice them would gain it 3 to 5%.
USUAL_LOAD, MOST_LOAD = 96, 128
# Fusing calls up to this load, and not only up to 2, takes a fifth off a small transformer's step. A heavier one gains
# nothing, and each layer of a model would compile it anew.
MOST_LOAD_OF_A_WAITING_CALL = 40
# Copying a storage of this size costs a launch. A write to a larger one runs at once, so that it can donate.
MOST_COPIED_BYTES = _MB // 4
MOST_OPERANDS = 64  # of one `stack`, `cat` or optimiser kernel: XLA's time grows with the square of their number
# The parameters of one optimiser kernel, in the bytes of so many launches. The interpreter holds their old and new
# values together, which took 0.8 GB more in GPT-2's step.
MOST_LOAD_OF_UPDATED_PARAMETERS = 32

# Memory

# A smaller NumPy array is copied by each launch that reads it, in 4 us, where `device_put` takes 75. So are
# a launch's numbers. Either is uploaded once it has been copied this often.
MOST_BYTES_PASSED_AS_NUMPY, MOST_COPIES = _MB // 16, 8
MOST_KNOWN_NUMBERS = 256  # sets of them, for each executable
# Memory shared with NumPy is copied for the call that reads it, up to this size. Past it, the call runs at once.
MOST_SNAPSHOT_BYTES = 4 * _MB
COPIED_BYTE = 0.1
MOST_BYTES_IN_FLIGHT = 64 * _MB  # of the CPU's launches that nothing has waited for
LARGE_BYTES = _MB // 4  # in one array, from which page faults show, and `malloc` is tuned
HUGE_BYTES = 8 * _MB  # from which all threads share one heap. That saves 100 to 200 MB, but costs a small model 6%.
# When free pages go back to the system. For a transformer that uses 360 MB, these cut the peak from 1,100 MB to under
# 550, and add 5% to its CPU time.
MOST_RESIDENT_OVER_USED, TRAFFIC_PER_TRIMMED_BYTE = 1.2, 8

# The cache

CACHE_BYTES = 1024 * _MB
MOST_CACHE_ENTRIES = 2**14  # those never compiled take 5 kB each, but every full garbage collection visits them
EXECUTABLE_BYTES, EXECUTABLE_BYTES_PER_STEP = _MB // 4, 4096


class Limits(NamedTuple):
    """What differs between devices."""

    bytes_of_a_launch: int  # that a kernel reads and writes in the time that launching it takes
    # Whether a fused program may compute several ops in one loop. If not, they share only its launch, its threads
    # and its buffers. Merged, ResNet-50's step on a CPU takes 9% longer.
    merges_loops: bool

    @property
    def most_bytes_of_a_waiting_write(self) -> int:
        """It reads the storage, and perhaps another as large, and writes a third."""
        return (MOST_LOAD_OF_A_WAITING_CALL - 1) * self.bytes_of_a_launch // 3


_CPU = Limits(_MB // 2, False)
_ACCELERATOR = Limits(32 * _MB, True)  # not measured: from a bandwidth of 1 TB/s


def limits(device_type: str) -> Limits:
    return _CPU if device_type == "cpu" else _ACCELERATOR


# Shapes that keep changing. None of these has been measured on an accelerator.


def expects_new_shapes(device_type: str) -> bool:
    """Whether new calls are padded, and compiled cheaply at first. A CPU interprets them instead."""
    return device_type != "cpu"


# A call is compiled with the full settings once its launches add up to this load. Most of a training loop's calls
# are fused before that, and so are not compiled twice.
MOST_LOAD_OF_A_DRAFT = 512
SIZES_BEFORE_PADDING = 3  # that one dim has had within one bucket
MOST_COMPARED_CALLS, MOST_ELEMENTS_OF_A_COMPARED_CONSTANT = 64, 4096
# Buckets double while memory is cheaper than compiling. After that, a pad is at most a quarter of its dim.
SMALLEST_BUCKET, LARGEST_DOUBLED_BUCKET, BUCKETS_PER_DOUBLING = 32, 1024, 4
MOST_BYTES_OF_A_PAD = 256 * _MB
# At 10 GB/s, this many round trips of this size take as long as compiling a trivial kernel.
MOST_RESIZES_ON_HOST, MOST_BYTES_RESIZED_ON_HOST = 16, 16 * _MB
