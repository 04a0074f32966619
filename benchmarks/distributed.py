"""A DistributedDataParallel step on two processes over loopback, against PyTorch's with gloo.

`python -m benchmarks.distributed` prints the times and their ratio, whose target is at most 1.3.
"""

import argparse
import importlib
import multiprocessing
import socket
import statistics
import time

_RANKS = 2
_WARM_UP_SECONDS, _ROUND_SECONDS = 4.0, 0.5


def _mlp(torch):
    nn = torch.nn
    layers = nn.Linear(784, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10)
    return nn.Sequential(*layers), torch.randn(128, 784)


def _small_mlp(torch):
    nn = torch.nn
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10)), torch.randn(32, 64)


def _transformer(torch):
    nn = torch.nn
    layers = [nn.TransformerEncoderLayer(128, 4, 512, dropout=0.0, batch_first=True) for _ in range(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 128, 10)), torch.randn(8, 64, 128)


MODELS = {"small_mlp": _small_mlp, "mlp": _mlp, "transformer": _transformer}


def _step_of(torch, name):
    module, inputs = MODELS[name](torch)
    model, labels = torch.nn.parallel.DistributedDataParallel(module), torch.randint(10, (len(inputs),))
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)

    def step():
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def _serve(package, rank, port, pipe):
    """One rank. It is asked for some steps of a model, and answers with the seconds that each took on average."""
    torch = importlib.import_module(package)
    if package == "torch":
        torch.set_num_threads(1)  # as under torchrun
    torch.distributed.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=_RANKS)
    steps = {}
    for name, count in iter(pipe.recv, None):
        step = steps[name] = steps.get(name) or _step_of(torch, name)
        torch.distributed.barrier()
        began = time.perf_counter()
        for _ in range(count):
            step()
        pipe.send((time.perf_counter() - began) / count)
    torch.distributed.destroy_process_group()


class _Job:
    def __init__(self, package):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        context, self._pipes, self._processes = multiprocessing.get_context("spawn"), [], []
        for rank in range(_RANKS):
            ours, theirs = context.Pipe()
            self._processes.append(context.Process(target=_serve, args=(package, rank, port, theirs), daemon=True))
            self._processes[-1].start()
            self._pipes.append(ours)

    def seconds_per_step(self, name, count):
        for pipe in self._pipes:
            pipe.send((name, count))
        return max([pipe.recv() for pipe in self._pipes])

    def close(self):
        for pipe in self._pipes:
            pipe.send(None)
        for process in self._processes:
            process.join()


def measure(names, rounds):
    """For each model, the seconds of PyTorch's step and of eagergrad's, and their ratio. The two take turns."""
    theirs, ours = _Job("torch"), _Job("eagergrad")
    for name in names:
        theirs.seconds_per_step(name, 3)
        count = max(3, round(_ROUND_SECONDS / theirs.seconds_per_step(name, 10)))
        ours.seconds_per_step(name, round(count * _WARM_UP_SECONDS / _ROUND_SECONDS))
        pairs = [(theirs.seconds_per_step(name, count), ours.seconds_per_step(name, count)) for _ in range(rounds)]
        yield name, *map(statistics.median, zip(*pairs, strict=True)), statistics.median(b / a for a, b in pairs)
    theirs.close()
    ours.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print("| model | PyTorch, ms | eagergrad, ms | ratio |\n|---|--:|--:|--:|")
    for name, theirs, ours, ratio in measure(arguments.models, arguments.rounds):
        print(f"| {name} | {theirs * 1e3:.2f} | {ours * 1e3:.2f} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main()
