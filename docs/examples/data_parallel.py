"""Data-parallel training on every device that JAX has, in one process or in several.

JAX_NUM_CPU_DEVICES=4 python docs/examples/data_parallel.py
python docs/examples/data_parallel.py --coordinator HOST:PORT --processes 2 --process-id 0  # and 1
"""

import argparse

import jax
from jax.sharding import NamedSharding, PartitionSpec

import eagergrad as torch
import eagergrad.nn.functional as F
from eagergrad import nn


def train(devices, steps=10, compiled=True):
    """The losses. Every process makes the same model and batches from the seed, and keeps its own part."""
    mesh = jax.sharding.Mesh(devices, ("batch",))
    replicated, by_rows = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("batch"))

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 8)).to(replicated)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    def step(inputs, labels):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(inputs), labels)
        loss.backward()  # XLA sums the gradients across devices
        optimizer.step()
        return loss.detach()

    step = torch.compile(step, fullgraph=True, disable=not compiled)
    losses = []
    for _ in range(steps):
        inputs = torch.randn(64, 8)
        losses.append(step(inputs.to(by_rows), inputs.argmax(1).to(by_rows)).item())
    return losses


def main():
    parser = argparse.ArgumentParser(description="Train one model on all of JAX's devices.")
    parser.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    parser.add_argument("--processes", type=int)
    parser.add_argument("--process-id", type=int)
    parser.add_argument("--eager", action="store_true", help="do not compile the step")
    arguments = parser.parse_args()
    if [arguments.coordinator, arguments.processes, arguments.process_id].count(None) not in (0, 3):
        parser.error("--coordinator, --processes and --process-id go together")
    if arguments.coordinator:
        jax.distributed.initialize(
            arguments.coordinator,
            arguments.processes,
            arguments.process_id,
            coordinator_bind_address=arguments.coordinator,  # JAX would listen on every interface
            cluster_detection_method="deactivate",
        )

    losses = train(jax.devices(), compiled=not arguments.eager)
    if jax.process_index() == 0:
        print(f"devices {jax.device_count()}, processes {jax.process_count()}")
        for number, loss in enumerate(losses):
            print(f"step {number}  loss {loss:.6f}")


if __name__ == "__main__":
    main()
