"""What a DataLoader's workers gain, when items cost CPU time and the trainer mostly waits, as for an accelerator."""

import statistics
import sys
import time

from benchmarks import costs, peers
from benchmarks.peers import EAGER, PYTORCH

_ITEMS, _BATCH = 400, 8
_ITEM_SECONDS, _STEP_SECONDS = 0.005, 0.005


class _Items:
    def __init__(self, peer):
        self.peer = peer

    def __len__(self):
        return _ITEMS

    def __getitem__(self, index):
        done = time.thread_time() + _ITEM_SECONDS  # CPU time, so that workers that share a core gain nothing
        while time.thread_time() < done:
            pass
        return peers.framework_of(self.peer).full((3, 32, 32), float(index)), index


def _items_per_second(peer, workers):
    """Over one epoch, including the start and the end of its workers."""
    # This process was spawned, which has changed the default.
    context = "fork" if workers and sys.platform == "linux" else None
    loader = peers.framework_of(peer).utils.data.DataLoader(
        _Items(peer), _BATCH, num_workers=workers, multiprocessing_context=context
    )
    began = time.perf_counter()
    for images, _ in loader:
        images.sum().item()
        time.sleep(_STEP_SECONDS)
    return _ITEMS / (time.perf_counter() - began)


def _rates(peer, rounds):
    pairs = [(_items_per_second(peer, 0), _items_per_second(peer, 2)) for _ in range(rounds)]
    return {
        "items per second, no workers": statistics.median(none for none, _ in pairs),
        "items per second, two workers": statistics.median(two for _, two in pairs),
        "two workers over none": statistics.median(two / none for none, two in pairs),
    }


def measure(rounds):
    """Epochs without workers and with two take turns. The ratio's target is 1.6, on two idle cores."""
    return costs.rows_of(costs.each_peer((PYTORCH, EAGER), _rates, rounds))
