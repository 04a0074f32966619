"""What nodes show of their calls, and module hooks that are set up by hand."""

import pytest
from side_by_side import matches_pytorch, sample

import eagergrad as eg


@matches_pytorch
def test_nodes_show_sizes_dims_and_scalars(torch):
    x, y, functional = sample(torch, 2, 3), sample(torch, 3, 4), torch.nn.functional
    for result, names in [
        (x @ y, "mat2 self_sym_sizes mat2_sym_sizes"),
        (x.detach() @ y, "self mat2"),
        (torch.addmm(y[0], x, y), "mat1 mat2"),
        (x[None].bmm(y[None]), "mat2"),
        (x**2, "exponent"),
        (2**x, "exponent"),
        (x.abs() ** x, "exponent"),
        (x.clamp(0, 1), "min max"),
        (x.clamp(max=1), "min max"),
        (functional.leaky_relu(x, 0.3), "negative_slope"),
        (functional.conv1d(x[None], x[None]), "input weight"),
        (x.sum(), "self_sym_sizes"),
        (x.sum(1), "dim keepdim self_sym_sizes"),
        (x.mean([0, 1]), "dim self_sym_numel self_sym_sizes"),
        (x.var(0), "dim"),
        (x.min(1).values, "dim self_sym_sizes"),
        (x[torch.tensor([1])], "self_sym_sizes"),
        (x.index_select(0, torch.tensor([1])), "dim self_sym_sizes"),
        (x.repeat(2, 1), "repeats self_sym_sizes"),
        (x.view(6), "self_sym_sizes"),
        (x.expand(2, 2, 3), "self_sym_sizes"),
        (x[0], "self_sym_sizes"),
        (x[1:], "self_sym_sizes"),
        (x.transpose(1, 0), "dim0 dim1"),
        (x.permute(1, 0), "dims"),
        (x.unsqueeze(1), "dim"),
        (x.split(1, 1)[0], "dim self_sym_sizes"),
    ]:
        yield {name: getattr(result.grad_fn, f"_saved_{name}") for name in names.split()}


@matches_pytorch
def test_a_renamed_tensor_is_freed_but_sizes_stay(torch):
    product = sample(torch, 2, 3) @ sample(torch, 3, 4)
    product.sum().backward()
    with pytest.raises(RuntimeError, match="second time"):
        _ = product.grad_fn._saved_mat2
    yield product.grad_fn._saved_mat2_sym_sizes


@matches_pytorch
def test_backward_hook(torch):
    x, seen = sample(torch, 3), []

    def hook(module, grad_input, grad_output):
        seen.append((module, grad_input, grad_output))
        return grad_input[0] * 5, None

    hooks = torch.utils.hooks.BackwardHook(
        module="layer", user_hooks=[hook], user_pre_hooks=[lambda module, grads: (grads[0] + 1,)]
    )
    marked, factor = hooks.setup_input_hook((x, 3))
    hooks.setup_output_hook(marked * factor).sum().backward()
    yield seen, x.grad


def test_a_node_of_several_steps_does_not_pass_for_the_last():
    node = eg.nn.functional.linear(sample(eg, 2, 3), sample(eg, 4, 3)).grad_fn
    assert not hasattr(node, "_saved_mat2") and not hasattr(node, "_saved_mat2_sym_sizes")
