"""pyro: variational inference, prediction from the guide, and Hamiltonian Monte Carlo."""

import pyro
import torch
from _common import report
from pyro import distributions, infer

x = torch.randn(12)
y = 2 * x + 0.3 * torch.randn(12)


def regression(observed=None):
    slope = pyro.sample("slope", distributions.Normal(0.0, 3.0))
    spread = pyro.sample("spread", distributions.LogNormal(0.0, 1.0))
    with pyro.plate("rows", len(x)):
        pyro.sample("y", distributions.Normal(slope * x, spread), obs=observed)


guide = infer.autoguide.AutoNormal(regression)
inference = infer.SVI(regression, guide, pyro.optim.ClippedAdam({"lr": 0.1}), infer.Trace_ELBO())
report("elbo", [inference.step(y) for _ in range(5)])
report("predicted", infer.Predictive(regression, guide=guide, num_samples=2)()["y"])

kernel = infer.HMC(regression, step_size=0.02, num_steps=3, adapt_step_size=False)
chain = infer.MCMC(kernel, num_samples=4, warmup_steps=0, disable_progbar=True)
chain.run(y)
report("chain", chain.get_samples()["slope"])
