"""Every collective, on three ranks, so that a group can leave one out."""

import warnings

import torch
import torch.distributed as dist
import torch.distributed.nn.functional as differentiable
from _common import error_of, note, save, values

warnings.simplefilter("ignore")
note("before", [dist.is_initialized(), error_of(dist.get_rank)])
dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
note("who", [rank, size, dist.get_backend(), error_of(dist.init_process_group, "gloo")])


def own(*shape):
    return values(*shape, seed=rank)


def after(collective, tensor, *args, **kwargs):
    collective(tensor, *args, **kwargs)
    return tensor


Op = dist.ReduceOp
note("reductions", [after(dist.all_reduce, own(2, 3), op) for op in (Op.SUM, Op.AVG, Op.PRODUCT, Op.MIN, Op.MAX)])
note("large", [after(dist.all_reduce, own(2**15), op)[::999] for op in (Op.AVG, Op.MIN, Op.MAX)])
note("large broadcast", after(dist.broadcast, own(2**19), 1)[::9999])
for dtype in (torch.bool, torch.bfloat16, torch.int64, torch.complex64):
    x = (torch.arange(2**16) % (rank + 2)).to(dtype)
    note(f"large {dtype}", [after(dist.all_reduce, x.clone())[:7], after(dist.broadcast, x, 2)[:7]])
note("large reduce_scatter", after(dist.reduce_scatter_tensor, torch.empty(2**14), own(size * 2**14))[::999])
note("large all_to_all", after(dist.all_to_all_single, torch.empty(size * 2**14), own(size * 2**14))[::999])
note("bitwise", [after(dist.all_reduce, torch.tensor([5 + rank, 2**40]), op) for op in (Op.BAND, Op.BOR, Op.BXOR)])
for dtype in (torch.bool, torch.int8, torch.bfloat16, torch.float16, torch.float64, torch.complex64):
    x = torch.tensor([rank, 0, 1]).to(dtype)
    note(str(dtype), [after(dist.all_reduce, x.clone()), after(dist.broadcast, x.clone(), 2)])
note("empty and 0-dim", [after(dist.all_reduce, torch.ones(0)), after(dist.all_reduce, torch.tensor(2**50 + rank))])
base = own(4, 2)
dist.all_reduce(base[1:3])
weight = torch.nn.Parameter(own(2))
note("a view and a parameter", [base, after(dist.broadcast, weight, src=1), weight.is_leaf])
shared = own(2).numpy().copy()
dist.all_reduce(torch.from_numpy(shared))
note("numpy", [shared.tolist(), after(dist.all_reduce, own(2)).numpy().__iadd__(1).tolist()])
with torch.inference_mode():
    note("inference", after(dist.all_reduce, own(2)))
reduced = after(dist.reduce, own(2), dst=1)
note("reduce", reduced if rank == 1 else None)
note("all_gather", after(dist.all_gather, [torch.empty(2, 2) for _ in range(size)], own(2, 2).T))
note("all_gather of numbers", after(dist.all_gather, [torch.tensor(0) for _ in range(size)], torch.tensor(rank)))
note("all_gather_into_tensor", after(dist.all_gather_into_tensor, torch.empty(2 * size, 2), own(2, 2)))
note("reduce_scatter", after(dist.reduce_scatter, torch.empty(2), list(own(size, 2)), Op.MAX))
note("reduce_scatter_tensor", after(dist.reduce_scatter_tensor, torch.empty(2), own(2 * size)))
parts = [torch.empty(2) for _ in range(size)] if rank == 2 else None
dist.gather(own(2), parts, dst=2)
note("gather and scatter", [parts, after(dist.scatter, torch.empty(2), parts and parts[::-1], src=2)])
note("all_to_all", after(dist.all_to_all_single, torch.empty(size * (rank + 1)), own(6), [rank + 1] * size, [1, 2, 3]))

note("all_gather_object", after(dist.all_gather_object, [None] * size, {"x": own(2), "text": "a" * 2000 * rank}))
note("broadcast_object_list", after(dist.broadcast_object_list, [rank, str(rank)], src=1))
note("scatter_object_list", after(dist.scatter_object_list, [None], list("abc") if rank == 0 else None))
objects = [None] * size if rank == 0 else None
dist.gather_object(rank, objects)
note("gather_object", objects)

first, second = own(2, 3), own(2, 3) * 2
works = [dist.all_reduce(each, async_op=True) for each in (first, second)]
if rank == 0:
    (own(2, 3) @ own(3, 2)).sum().item()
note("async", [[work.wait() for work in works[::-1]], works[0].is_completed(), first, second, dist.barrier()])

received = torch.empty(2, 3)
sending = dist.isend(own(2, 3), (rank + 1) % size)
note("ring", [dist.recv(received, (rank - 1) % size), sending.wait(), received])
count = torch.tensor(2**40 * rank)
if rank != 1:
    dist.send(count, 0) if rank == 2 else dist.recv(count, 2)
note("past a rank", count)

x = own(2).requires_grad_()
((rank + 1) * torch.cat(differentiable.all_gather(x)).square().sum() + differentiable.all_reduce(x).prod()).backward()
note("gradient", x.grad)

pair, alone = dist.new_group([0, 2]), dist.new_group([1])
note("groups", [[dist.get_rank(each), dist.get_world_size(each)] for each in (pair, alone)])
note("in groups", [after(dist.all_reduce, own(2, 3), group=each) for each in (pair, alone, dist.group.WORLD)])
if rank != 1:
    note("pair", [after(dist.broadcast, own(2), 2, pair), dist.get_process_group_ranks(pair)])
    note("outsider", error_of(dist.broadcast, own(2), 1, pair).split(" is not part")[0])
note("sampler", list(torch.utils.data.DistributedSampler(range(7), shuffle=False)))
mistakes = [
    (dist.all_reduce, [1.0]),
    (dist.all_gather, [torch.empty(2)], own(2)),
    (dist.all_gather, [torch.empty(3)] * size, own(2)),
    (dist.all_gather, [torch.empty(2).double()] * size, own(2)),
    (dist.new_group, [0, 7]),
]
note("mistakes", [error_of(*each).split(":")[0] for each in mistakes])
dist.barrier()
dist.destroy_process_group()
note("after", dist.is_initialized())
save(rank)
