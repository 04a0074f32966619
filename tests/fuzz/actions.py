"""The steps that programs are made of. Each `Skip` with a comment is a case where PyTorch is no reference."""

import contextlib
import re

from fuzz.machine import MAX_NUMEL, Skip, action, addresses, is_computable, numbers, overlaps_itself, same_storage


def has_dims(tensor):
    return tensor.ndim > 0 and tensor.numel() > 0


def pick_dim(m, tensor):
    return m.choose(range(tensor.ndim))


# Views


@action(8)
def select(m):
    x = m.pick(has_dims)
    dim = pick_dim(m, x)
    m.do(f"x[{':, ' * dim}{m.choose(range(-1, x.shape[dim]))}]", x=x)


@action(3)
def subscript(m):
    m.do(f"x[{m.choose([':', '...', '1:', ':2', '::2', '1:3', 'None', '..., :1', '2:', 'None, ..., 0'])}]", x=m.pick())


@action(4)
def transpose(m):
    m.do("x.t()", x=m.pick(lambda x: x.ndim == 2))


@action(4)
def reshape(m):
    x = m.pick()
    shape = m.choose([(2, 2), (-1,)] if x.numel() == 4 else [(-1,), (1, -1), tuple(x.shape)])
    m.do(f"x.{m.choose(['view', 'reshape'] if is_computable(x) else ['view'])}({shape})", x=x)


@action(1)
def squeeze(m):
    m.do(m.choose(["x.squeeze()", "x.unsqueeze(-1)"]), x=m.pick(lambda x: x.ndim < 3))


@action(2)
def expand(m):
    m.do("x.expand(2, *x.shape)", x=m.pick(lambda x: x.ndim < 2 and 2 * x.numel() <= MAX_NUMEL))


@action(2)
def diagonal(m):
    m.do(f"x.diagonal({m.choose([0, 0, 1, -1])})", x=m.pick(lambda x: x.ndim == 2))


@action(1)
def unfold(m):
    m.do(f"x.unfold(0, 2, {m.choose([1, 2])})", x=m.pick(lambda x: x.ndim == 1))


WINDOWS = [((2,), (1,), 1), ((2,), (2,), 0), ((2, 2), (1, 1), 0), ((2, 2), (1, 2), 0), ((), (), 1), ((2,), (1,), None)]


@action(2)
def as_strided(m):
    m.do(f"x.as_strided{m.choose(WINDOWS)}", x=m.pick())


@action(2)
def split(m):
    x = m.pick(has_dims)
    m.do(f"x.{m.choose(['unbind(', 'unbind(', 'chunk(2, ', 'tensor_split(2, '])}{pick_dim(m, x)})", x=x)


@action(0.3)
def view_as_complex(m):
    m.do("torch.view_as_complex(x)", x=m.pick(lambda x: x.shape == (2, 2) and not x.is_complex()))


@action(3)
def complex_view(m):
    code = m.choose(["x.conj()", "x.real", "x.imag", "torch.view_as_real(x)"])
    m.do(code, x=m.pick(lambda x: x.is_complex() and x.ndim < 2))


# New tensors


def pick_operand(m, x):
    return m.pick(lambda y: y.dtype == x.dtype and y.shape in (x.shape, ()))


@action(4)
def unary(m):
    x = m.pick(is_computable)
    code = m.choose(["x.clone()", "x.clone()", "x.tanh()"])
    if code == "x.clone()" and x.is_inference():
        raise Skip  # PyTorch's clone starts at version 1
    if code == "x.tanh()":
        check_has_edge(m, x)
    m.do(code, x=x)


def check_has_edge(m, x):
    if m.mode == "grad" and x.requires_grad and x._is_view() and x.grad_fn is None:
        raise Skip  # the gradient has nowhere to go, so we save nothing; PyTorch does, and minds losing it


@action(4)
def multiply(m):
    x = m.pick(is_computable)
    y = pick_operand(m, x)
    note_saved(m, x, y)
    m.do("x * y", x=x, y=y)


def note_saved(m, *tensors):
    """A later `.data = ` reaches a saved tensor in PyTorch, and here only if it is a leaf that requires grad."""
    m.saved += [x for x in tensors if not (x.requires_grad and any(x is leaf for leaf in m.leaves))]


@action(1)
def gather(m):
    x = m.pick(lambda x: is_computable(x) and x.ndim)
    check_has_edge(m, x)
    m.do("x[constant([1, 1])]", x=x)


# Writes


def pick_target(m):
    """Mostly a tensor that can be written, since a refusal tests little else."""
    avoided = m.leaves if m.mode == "grad" and m.choose(range(8)) else []
    return m.pick(lambda x: is_computable(x) and not any(x is leaf or x._base is leaf for leaf in avoided))


def use(m, x):
    """Until something reads its `grad_fn`, PyTorch takes a view for a leaf though its base has joined the graph."""
    if x._is_view() and x.requires_grad:
        with contextlib.suppress(RuntimeError), m.torch.enable_grad():
            x.view_as(x)


def write(m, code, x, **others):
    if m.mode == "grad":
        use(m, x)
    m.do(code, x=x, **others)


def check_defined(m, target, source=None, *, fills=False, picks=False):
    """Skip a write whose result depends on the order in which PyTorch happens to visit the elements."""
    tracked = m.mode == "grad" and (target.requires_grad or (source is not None and source.requires_grad))
    is_refused = 0 in target.stride() and not (fills or picks)
    if overlaps_itself(target) and not is_refused and (tracked or not fills):
        raise Skip  # several results go to one element; we refuse that if it is tracked
    if tracked and target._is_view() and overlaps_itself(target._base):
        raise Skip  # PyTorch gives such a base a wrong gradient, and we refuse
    if tracked and leaves_base(target):
        raise Skip  # after `.data = ` or `as_strided`, PyTorch's gradient misses what is outside the base; we refuse
    if source is not None and same_storage(target, source) and not is_dense(target, source):
        written, read = addresses(target), addresses(source.detach().expand(target.shape))
        if any(place in written[:index] for index, place in enumerate(read)):
            raise Skip  # PyTorch misses this overlap and reads elements that it has just written; we read first


def leaves_base(x):
    def bytes_of(tensor):
        return {start + byte for start in addresses(tensor) for byte in range(tensor.element_size())}

    return x._is_view() and not bytes_of(x) <= bytes_of(x._base)


def is_dense(*tensors):
    """PyTorch looks for overlaps only among these."""
    places = [sorted(addresses(tensor)) for tensor in tensors]
    size = tensors[0].element_size()
    return all(each == list(range(each[0], each[0] + size * len(each), size)) for each in places)


@action(6)
def write_unary(m):
    x, code = pick_target(m), m.choose(["x.add_(0.75)", "x.neg_()", "x.tanh_()"])
    check_defined(m, x)
    write(m, code, x)


@action(9)
def write_binary(m):
    x = pick_target(m)
    y = pick_operand(m, x)
    check_defined(m, x, y)
    note_saved(m, y)
    write(m, f"x.{m.choose(['mul_', 'mul_', 'add_', 'copy_'])}(y)", x, y=y)


@action(1)
def fill(m):
    x = pick_target(m)
    check_defined(m, x, fills=True)
    write(m, "x.fill_(0.25)", x)


@action(4)
def assign(m):
    x = pick_target(m)
    if not x.ndim:
        raise Skip
    key = m.choose(["0", "1", "..., 1"])
    part = eval(f"x.detach()[{key}]")
    y = pick_operand(m, part)
    check_defined(m, x, y if y.requires_grad and not same_storage(x, y) else None, picks=True)
    check_defined(m, part, y)
    base = x._base if x._is_view() else x
    if m.mode == "grad" and y.requires_grad and (overlaps_itself(x) or overlaps_itself(base) or leaves_base(x)):
        raise Skip  # as in `check_defined`, for the view that the subscript makes
    m.do(f"x[{key}] {m.choose(['=', '+='])} y", x=x, y=y)


@action(2)
def assign_picked(m):
    x = pick_target(m)
    if not x.ndim:
        raise Skip
    by_mask = m.choose([False, True])
    y = m.pick(lambda y: y.dtype == x.dtype and y.shape == (() if by_mask else x.shape) and not same_storage(x, y))
    check_defined(m, x, y, picks=True)
    check_has_edge(m, y)
    write(m, f"x[constant({[False, True] if by_mask else [1, 0]})] = y", x, y=y)


@action(2)
def change_geometry(m):
    calls = ["t_()", "t_()", "unsqueeze_(0)", "squeeze_()", "resize_(2, 2)", "as_strided_((2,), (1,), 0)"]
    x, call = m.pick(lambda x: is_intermediate(m, x) and x.ndim < 3), m.choose(calls)
    if "resize_" in call and (x.storage_offset() + 4) * x.element_size() > x.untyped_storage().nbytes():
        raise Skip  # PyTorch leaves the new elements uninitialised
    if "resize_" in call and m.mode == "inference" and x.requires_grad:
        raise Skip  # only in this mode does PyTorch resize a tensor that requires grad; we never do
    if leaves_base(x):
        raise Skip  # as in `check_defined`
    check_not_replayed(m, x)
    write(m, f"x.{call}", x)


def check_not_replayed(m, x):
    base = x._base if x._is_view() else x
    if any(each._base is base and (each.is_complex() or base.is_complex()) for each in m.pool):
        raise Skip  # PyTorch rebuilds a complex view by replaying its ops, which assumes that no geometry changed


def is_intermediate(m, tensor):
    return not any(tensor is leaf for leaf in m.with_grad)


# Memory shared with NumPy


@action(2)
def to_numpy(m):
    x = m.pick(lambda x: not (x.is_conj() or x.is_neg()))
    m.arrays.append(m.do("x.detach().numpy()", x=x))


@action(1.5)
def from_numpy(m):
    m.arrays.append(numbers((2, 2), len(m.arrays)))
    m.do(m.choose(["torch.from_numpy(a)", "torch.from_numpy(a.T)", "torch.as_tensor(a[:, 1])"]), a=m.arrays[-1])


@action(3)
def write_in_numpy(m):
    m.do("a[...] = 0.625", a=m.choose(m.arrays))


@action(1)
def drop_array(m):
    m.trace.append("one NumPy array is dropped")
    del m.arrays[m.choose(range(len(m.arrays)))]


# The tape


@action(4)
def alias(m):
    # PyTorch lets an alias of an inference tensor be written outside inference mode, and we never do.
    m.do(m.choose(["x.detach()", "x.data"]), x=m.pick(lambda x: not x.is_inference()))


@action(1)
def set_data(m):
    # In PyTorch this can also turn a tensor into an inference tensor or back, which leaves it half of each.
    x = m.pick(lambda x: not x.is_inference() and not any(x is each for each in m.saved))
    y = m.pick(lambda y: y is not x and (y.shape, y.dtype) == (x.shape, x.dtype) and not y.is_inference())
    check_not_replayed(m, x)
    m.do("x.data = y", x=x, y=y)


@action(0.5)
def detach_in_place(m):
    if m.mode == "inference":
        raise Skip  # PyTorch silently does nothing
    # PyTorch goes on filling a retained `.grad` from the history that was cut off.
    m.do("x.detach_()", x=m.pick(lambda x: not x.retains_grad))


@action(1.5)
def flag(m):
    x, wanted = m.pick(is_computable), m.choose([True, True, False])
    m.do("x.grad_fn", x=x)  # see `use`
    m.do(f"x.requires_grad_({wanted})", x=x)
    if wanted and is_intermediate(m, x):
        m.with_grad.append(x)


@action(1)
def retain_grad(m):
    x = m.pick(lambda x: is_computable(x) and is_intermediate(m, x))
    m.do("x.grad_fn", x=x)  # see `use`
    m.do("x.retain_grad()", x=x)
    m.with_grad.append(x)


@action(4)
def look(m):
    code = m.choose(["repr(x)", "repr(x)", "type(x.grad_fn).__name__", "x.is_leaf"])
    x = m.pick()
    shown = m.do(code, x=x)
    if isinstance(shown, str) and x._is_view() and (x.is_complex() or x._base.is_complex()):
        # After a write, PyTorch replays the ops that made such a view, and we describe it by its strides.
        return re.sub(r"\s+", " ", re.sub(r"\w+Backward\d", "a view's node", shown))
    return shown


def pick_root(m):
    return m.pick(lambda x: x.requires_grad and is_computable(x))


def pick_grad_root(m):
    """PyTorch's `grad` fills the retained `.grad` of a lone root even if no gradient flows through it."""
    return m.pick(lambda x: x.requires_grad and is_computable(x) and not x.retains_grad)


def gradients(tensors):
    return [None if grad is None else grad.detach().tolist() for grad in tensors]


@action(3)
def backward(m):
    x = pick_root(m)
    if m.mode == "inference" and any(tensor.grad is None for tensor in m.with_grad):
        raise Skip  # a new `.grad` is an inference tensor, except where PyTorch adopts the seed and we copy it
    m.do(f"x.backward(seed, retain_graph={m.choose([True, True, False])})", x=x, seed=m.cotangent(x))
    return gradients(tensor.grad for tensor in m.with_grad)


@action(1)
def grad(m):
    x, y = pick_grad_root(m), pick_root(m)
    code = "[*torch.autograd.grad(x, y, seed, retain_graph=True, allow_unused=True)]"
    return gradients(m.do(code, x=x, y=y, seed=m.cotangent(x)))


@action(0.7)
def second_order(m):
    x, leaves = pick_grad_root(m), [leaf for leaf in m.leaves if leaf.requires_grad]
    if m.mode != "grad" or len(leaves) < 2:
        raise Skip
    code = "[*torch.autograd.grad(x, t0_t1, seed, create_graph=True, allow_unused=True)]"
    first = [each for each in m.do(code, x=x, t0_t1=leaves, seed=m.cotangent(x)) if each is not None]
    live = [each for each in first if each.requires_grad]
    seeds = [m.cotangent(each) for each in live]
    second = m.torch.autograd.grad(live, leaves, seeds, retain_graph=True, allow_unused=True) if live else [None] * 2
    # Which constant gradients are None and which are zeros depends on how each derivative is written.
    zeros = [(0 * numbers(tuple(leaf.shape), 0)).tolist() for leaf in leaves]
    return gradients(first) + [values or zero for values, zero in zip(gradients(second), zeros, strict=True)]
