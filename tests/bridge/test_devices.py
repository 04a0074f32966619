"""Several devices, and tensors that are sharded over them. The tests have four on the host."""

import io
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import eagergrad as torch
from eagergrad import nn

pytestmark = pytest.mark.filterwarnings("error")


def holders(tensor):
    return sorted(device.id for device in tensor.jax().devices())


def test_importing_leaves_the_devices_open_to_configuration():
    imports = "import eagergrad.func, eagergrad.nn.functional, eagergrad.optim, eagergrad.utils.data, jax"
    script = f"{imports}; jax.config.update('jax_num_cpu_devices', 3); assert jax.device_count('cpu') == 3"
    subprocess.run([sys.executable, "-c", script], cwd=Path(torch.__path__[0]).parent, check=True, timeout=120)


def test_to_moves_the_array_and_is_differentiable():
    x = torch.tensor([1.0, 2.0], device="cpu:1", requires_grad=True)
    y = x.to("cpu:2", torch.float64) ** 3
    (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    slope.cpu().sum().backward()
    assert (str(y.device), holders(y), holders(slope), holders(x.grad)) == ("cpu:2", [2], [1], [1])
    assert x.grad.tolist() == [6, 12] and x.to("cpu:1") is x


def test_factories_and_from_jax_follow_the_device():
    x = torch.from_jax(jax.device_put(np.ones(2, np.float32), jax.devices()[3]))
    made = [x, torch.zeros_like(x), x.new_ones(2), torch.randn(2, device=x.device), torch.arange(2, device=x.device)]
    assert [(str(each.device), holders(each)) for each in made] == [("cpu:3", [3])] * 5


def test_mixing_devices_raises_but_a_cpu_scalar_joins_any():
    x = torch.ones(2, device="cpu:1")
    for mix in (torch.add, torch.Tensor.add_, torch.dot, lambda a, b: torch.cat([a, b])):
        with pytest.raises(RuntimeError, match="Expected all tensors to be on the same device"):
            mix(x, torch.ones(2))
    scale = torch.tensor(2.0, requires_grad=True)
    (x * scale).sum().backward()
    assert x.tolist() == [1, 1] and holders(scale.grad) == [0]


@pytest.mark.parametrize(
    ("name", "phrase"), [("tpu", r"jax\[tpu\]"), ("cuda:7", r"jax\[cuda|ordinal"), ("cpu:4", "ordinal")]
)
def test_an_absent_device_names_the_remedy(name, phrase):
    with pytest.raises(RuntimeError, match=phrase):
        torch.ones(1).to(name)


@pytest.fixture(params=[AxisType.Auto, AxisType.Explicit], ids=str)
def mesh(request):
    return jax.make_mesh((4,), ("rows",), axis_types=(request.param,))


def has_layout(tensor, sharding):
    return tensor.jax().sharding.is_equivalent_to(sharding, tensor.ndim)


def test_ops_and_gradients_keep_the_sharding_of_a_wrapped_array(mesh):
    rows, values = NamedSharding(mesh, P("rows")), np.arange(16, dtype=np.float32).reshape(8, 2)
    array = jax.device_put(values, rows)
    x = torch.from_jax(array).requires_grad_()
    y = (x @ torch.eye(2)).relu_() + torch.ones(8, 2)
    y[1] = 0
    x.sum().backward()
    assert x.jax().sharding == rows and all(has_layout(each, rows) for each in (y, x.grad, torch.zeros_like(x)))
    assert (x.t() @ x).tolist() == (values.T @ values).tolist()
    with torch.no_grad():
        x.zero_()
    assert has_layout(x, rows) and array.tolist() == values.tolist()


def test_to_a_sharding_is_differentiable(mesh):
    rows, x = NamedSharding(mesh, P("rows")), torch.arange(4.0, dtype=torch.float64, requires_grad=True)
    y = x.to(rows)
    (slope,) = torch.autograd.grad(y.pow(3).sum(), x, create_graph=True)
    slope.sum().backward()
    assert y.jax().sharding == rows and y.to(rows) is y and holders(x.grad) == [0] and x.grad.tolist() == [0, 6, 12, 18]
    assert holders(y.to("cpu:2")) == [2] and holders(y.to(x.jax().sharding)) == [0]
    with pytest.raises(RuntimeError, match=r"size \[3\] cannot be sharded"):
        x[:3].to(rows)


def test_a_sharded_tensor_prints_and_saves():
    x, file = (
        torch.arange(2.0).to(NamedSharding(jax.sharding.Mesh(jax.devices()[2:], ("rows",)), P("rows"))),
        io.BytesIO(),
    )
    torch.save(x * 2, file)
    assert repr(x) == "tensor([0., 1.])" and torch.load(io.BytesIO(file.getvalue())).tolist() == [0, 2]


@pytest.mark.parametrize("compiled", [False, True])
def test_sharded_parameters_keep_their_layout_through_training(compiled, compilations):
    mesh = jax.make_mesh((4,), ("rows",))
    rows = NamedSharding(mesh, P("rows"))
    model, x = nn.Linear(4, 8).to(rows), torch.ones(4, 4).to(rows)
    optimizer = torch.optim.Adam(model.parameters())

    def step():
        optimizer.zero_grad()
        model(x).sum().backward()
        optimizer.step()

    step = torch.compile(step, fullgraph=True, disable=not compiled)
    for _ in range(3):
        step()
    with compilations() as seen:
        step()
    assert seen == []
    for each in model.parameters():
        state = optimizer.state[each]
        assert all(has_layout(tensor, rows) for tensor in (each, each.grad, state["exp_avg"], state["exp_avg_sq"]))
