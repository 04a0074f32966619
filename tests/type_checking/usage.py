"""Correct calls, with the types that a checker must find for them. `test_types.py` checks this file."""

from typing import Any, assert_type

import numpy as np

import eagergrad as torch
import eagergrad.nn.functional as F
from eagergrad import Tensor, nn
from eagergrad.utils.data import DataLoader, TensorDataset


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(3, 2)
        self.scale = nn.Parameter(torch.ones(2))

    def forward(self, x: Tensor, squash: bool = False) -> Tensor:
        return (self.layer(x).tanh() if squash else self.layer(x)) * self.scale


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, grad):
        return 2 * grad


def tensors(x: Tensor, labels: torch.LongTensor) -> None:
    assert_type(torch.randn(2, 3, dtype=torch.float, device="cpu", requires_grad=True), Tensor)
    assert_type(torch.from_numpy(np.ones(2)), Tensor)
    assert_type(torch.FloatTensor([1.0]), Tensor)
    assert_type(2 * x @ x.T / 3 - np.float32(1), Tensor)
    assert_type((-x) ** 2, Tensor)
    assert_type((x == 0) | ~(x < 1), Tensor)
    assert_type(x[0, ..., None, labels], Tensor)
    assert_type(x.exp().add_(1).sum(0, keepdim=True).view(-1, 1).to(torch.float64), Tensor)
    assert_type(torch.cat([x, x], dim=0).float().detach().cpu(), Tensor)
    assert_type(torch.softmax(torch.relu(x), 0), Tensor)
    assert_type(torch.sin_(x), Tensor)
    assert_type(x.shape, torch.Size)
    assert_type(x.shape[0], int)
    assert_type(x.shape[1:], torch.Size)
    assert_type(x.size(), torch.Size)
    assert_type(x.size(0), int)
    assert_type(x.grad, Tensor | None)
    assert_type(x.max(), Tensor)
    assert_type(torch.min(x, x), Tensor)
    assert_type(x.max(dim=1), torch.return_types.max)
    assert_type(x.max(axis=1).values, Tensor)
    assert_type(x.topk(2).indices, Tensor)
    assert_type(torch.linalg.svd(x).Vh, Tensor)
    assert_type(torch.where(x > 0, x, 0.0), Tensor)
    assert_type(x.nonzero(as_tuple=True), tuple[Tensor, ...])
    assert_type(torch.fft.rfft(x, dim=0), Tensor)
    assert_type(torch.special.expit(x), Tensor)
    assert_type(F.cross_entropy(F.max_pool2d(F.conv2d(x, x, padding=1), 2), labels), Tensor)
    assert_type(F.max_pool2d(x, 2, return_indices=True), tuple[Tensor, Tensor])
    assert_type(torch.autograd.grad(x.sum(), x), tuple[Tensor, ...])
    assert_type(torch.distributions.Normal(x, 1.0).log_prob(x), Tensor)
    x[0] = 1
    x += 1


@torch.no_grad()
def predict(model: Net, x: Tensor) -> Tensor:
    return model(x, squash=True)


def training(x: Tensor) -> None:
    model = Net().to("cpu").train()
    assert_type(model, Net)
    assert_type(model(x), Tensor)
    assert_type(predict(model, x), Tensor)
    assert_type(torch.compile(model)(x), Tensor)
    assert_type(torch.nn.MSELoss()(x, x), Tensor)
    assert_type(torch.nn.MaxPool2d(2)(x), Tensor | Any)  # a pair, with `return_indices`
    assert_type(nn.LSTM(2, 2)(x)[0], Tensor)
    assert_type(nn.utils.weight_norm(nn.Linear(2, 2)), nn.Linear)
    assert_type(next(model.children()), nn.Module)
    assert_type(next(model.parameters()), nn.Parameter)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    assert_type(optimizer, torch.optim.SGD)
    torch.optim.lr_scheduler.StepLR(optimizer, 2).step()
    assert_type(nn.utils.clip_grad_norm_(model.parameters(), 1.0), Tensor)
    assert_type(len(DataLoader(TensorDataset(x), batch_size=2, shuffle=True)), int)
    assert_type(torch.cuda.is_available(), bool)
    assert_type(torch.jit.is_scripting(), bool)
    with torch.autocast("cpu", dtype=torch.bfloat16), torch.inference_mode():
        torch.save(model.state_dict(), "weights.pt")
