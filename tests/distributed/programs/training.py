"""Training on two ranks, and the same training in one process on both ranks' batches."""

import copy
import os
import warnings

import torch
import torch.distributed as dist
from _common import error_of, filled, note, save, values
from torch import nn
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_model_state_dict,
    get_state_dict,
    set_state_dict,
)
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn.parallel import DistributedDataParallel as DDP
from torch.utils.checkpoint import checkpoint

IS_EAGERGRAD = torch.__name__ == "eagergrad"
warnings.filterwarnings("error", ".*falls back")
dist.init_process_group("gloo")
rank = dist.get_rank()
X, Y = values(3, 8, 4, seed=1), values(3, 8, 1, seed=2)


def network(norm=nn.Identity, seed=0):
    return filled(nn.Sequential(nn.Linear(4, 6), norm(6), nn.Tanh(), nn.Linear(6, 1)), seed)


def train(model, *, alone=False, optimizer=None, wrap=lambda step: step):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)

    @wrap
    def step(x, y):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        loss = loss.detach()
        if not alone:
            dist.all_reduce(loss, dist.ReduceOp.AVG)
        return loss

    rows = slice(None) if alone else slice(4 * rank, 4 * rank + 4)
    return [step(x[rows], y[rows]) for x, y in zip(X, Y, strict=True)]


def grads(model):
    return [None if each.grad is None else each.grad.to_dense() for each in model.parameters()]


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))

    def forward(self, x, chosen, reentrant=None):
        for layer in (self.layers[number] for number in chosen):
            x = layer(x) if reentrant is None else checkpoint(layer, x, use_reentrant=reentrant)
        return x.sum()


note("one process", train(network(), alone=True))
note("ddp", train(DDP(network(seed=rank), bucket_cap_mb=1e-4)))

model = DDP(network(nn.BatchNorm1d, seed=rank))
note("local batch norm", [train(model), model.eval()(X[0]), model.state_dict()])
twin = copy.deepcopy(model)
twin.zero_grad()
with twin.no_sync():
    twin(X[rank]).sum().backward()
note("no_sync", grads(twin))
twin(X[rank + 1]).sum().backward()
note("after no_sync", grads(twin))
if rank == 0:
    twin.module(X[0]).sum().backward()  # past the wrapper, so no other rank is needed

model = DDP(filled(Branches()), find_unused_parameters=True)
model(X[rank], [rank]).backward()
note("unused", grads(model))
model = DDP(filled(Branches()))
model(X[rank].requires_grad_(), [0, 1, 2], reentrant=True).backward()
note("checkpointed", grads(model))
model(X[rank], [0]).backward()
note("unfinished", error_of(model, X[rank], [0])[:60])
model = DDP(filled(nn.Embedding(4, 2, sparse=True)))
model(torch.tensor([rank, 3])).square().sum().backward()
note("sparse", [model.module.weight.grad.is_sparse, grads(model)])

# Sharded parameters
reference = network()
note("one process with adam", train(reference, alone=True, optimizer=torch.optim.AdamW(reference.parameters(), 0.05)))
note("its weights", reference.state_dict())


def sharded(model):
    fully_shard(model[0])
    fully_shard(model)
    return model, torch.optim.AdamW(model.parameters(), 0.05)


model, optimizer = sharded(network())
note("fully_shard", train(model, optimizer=optimizer))
whole = StateDictOptions(full_state_dict=True)
note("full state", get_model_state_dict(model, options=whole))
weight = model[0].weight
held = weight, weight.grad, optimizer.state[weight]["exp_avg"], optimizer.state[weight]["exp_avg_sq"]
note("shards", [[list(each.shape), each.to_local(), str(each.placements)] for each in held])
note("norm", torch.nn.utils.clip_grad_norm_(model.parameters(), 9.0).full_tensor())
note("mixed", "mixed torch.Tensor and DTensor" in error_of(model[3], torch.ones(6)))
weights, moments = get_state_dict(model, optimizer, options=whole)
model, optimizer = sharded(network(seed=5))
set_state_dict(model, optimizer, model_state_dict=weights, optim_state_dict=moments, options=whole)
note("resumed", train(model, optimizer=optimizer))

for reentrant in (False, True):
    model = filled(Branches())
    model.layers[1].bias.requires_grad_(False)
    fully_shard(model.layers[0])
    fully_shard(model, reshard_after_forward=True)
    model(X[rank].requires_grad_(), [0, 1, 2], reentrant).backward()
    note(f"sharded checkpoint {reentrant}", [p.grad.full_tensor() for p in model.parameters() if p.requires_grad])
model = fully_shard(network(), mp_policy=MixedPrecisionPolicy(torch.float64, torch.float32))
output = model(X[rank])
output.sum().backward()
note("mixed precision", [str(output.dtype), str(model[0].weight.grad.dtype), model[0].weight.grad.full_tensor()])

if IS_EAGERGRAD:  # PyTorch's SyncBatchNorm needs a GPU, and its compiler a C++ one
    import gc

    import jax

    def compiled(step):
        return torch.compile(step, fullgraph=True)

    def synchronised():
        return DDP(nn.SyncBatchNorm.convert_sync_batchnorm(network(nn.BatchNorm1d)))

    reference, model = network(nn.BatchNorm1d), synchronised()
    note("one process with batch norm", [train(reference, alone=True), reference.state_dict()])
    note("sync batch norm", [train(model), model.module.state_dict()])
    note("compiled step", train(DDP(network()), wrap=compiled if rank == 0 else lambda step: step))
    note("compiled module", train(compiled(DDP(network()))))
    model = synchronised()
    note("compiled sync batch norm", [train(model, wrap=compiled), model.module.state_dict()])

    images = values(5, 2, 3, 3).requires_grad_()
    weights, rows = values(5, 2, 3, 3, seed=1), slice(0, 1) if rank == 0 else slice(1, 5)
    for name, norm, part in (("whole", nn.BatchNorm2d(2), slice(None)), ("uneven", nn.SyncBatchNorm(2), rows)):
        (grad,) = torch.autograd.grad((norm(images[part]) * weights[part]).sum(), images)
        note(f"{name} batch", [grad[rows], norm.running_var])

    def bytes_held():
        gc.collect()
        shards = [shard.data for array in jax.live_arrays() for shard in array.addressable_shards]
        return sum({shard.unsafe_buffer_pointer(): shard.nbytes for shard in shards}.values())

    before = bytes_held()
    with torch.device("meta"):
        model = nn.Sequential(*(nn.Linear(256, 256) for _ in range(4)))
    for each in (*model, model):
        fully_shard(each)
    model.to_empty(device="cpu")
    for each in model:
        each.reset_parameters()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(2):
        loss = model(torch.ones(2, 256)).sum()
        loss.backward()
        optimizer.step()
    note("share of the state", (bytes_held() - before) / (4 * 4 * sum(p.numel() for p in model.parameters())))
    note("saving shards", error_of(torch.save, model.state_dict(), os.devnull))
    note("writing to a shard", error_of(model[0].weight.to_local().zero_))

dist.destroy_process_group()
save(rank)
