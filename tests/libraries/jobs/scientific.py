"""A Gaussian process from gpytorch, an ODE from torchdiffeq with its adjoint, and einops."""

import einops
import gpytorch
import torch
import torchdiffeq
from _common import fit, report
from einops.layers.torch import EinMix


class Process(gpytorch.models.ExactGP):
    def __init__(self, x, y):
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.mean = gpytorch.means.ConstantMean()
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel())

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))


x = torch.linspace(0, 3, 15)
y = x.sin() + 0.1 * torch.randn(15)
process = Process(x, y)
evidence = gpytorch.mlls.ExactMarginalLogLikelihood(process.likelihood, process)
fit("process", process.parameters(), lambda: -evidence(process(x), y), lr=0.5)
posterior = process.eval().likelihood(process(torch.tensor([0.4, 3.5])))
report("posterior", [posterior.mean, posterior.variance])


class Field(torch.nn.Linear):
    def forward(self, time, position):
        return super().forward(position).tanh()


field, start, times = Field(2, 2), torch.randn(3, 2), torch.tensor([0.0, 0.5, 1.0])
for solve in (torchdiffeq.odeint, torchdiffeq.odeint_adjoint):
    fit(solve.__name__, field.parameters(), lambda solve=solve: solve(field, start, times, rtol=1e-5).square().mean())

images, mix = torch.randn(2, 3, 4, 4), EinMix("b n c -> b n d", weight_shape="c d", c=12, d=2)
patches = einops.rearrange(images, "b c (h p) (w q) -> b (h w) (c p q)", p=2, q=2)
fit("einops", mix.parameters(), lambda: einops.reduce(mix(patches), "b n d -> b", "max").sum())
