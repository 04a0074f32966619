"""stable_baselines3: an on-policy and an off-policy agent, which are saved and loaded."""

import numpy as np
import torch
from _common import report
from stable_baselines3 import PPO, SAC

for algorithm, task, settings in (
    (PPO, "CartPole-v1", {"n_steps": 32, "n_epochs": 2, "tensorboard_log": "logs"}),
    (SAC, "Pendulum-v1", {"learning_starts": 24, "buffer_size": 100}),
):
    agent = algorithm("MlpPolicy", task, batch_size=16, policy_kwargs={"net_arch": [8]}, seed=0, **settings)
    agent.learn(32).save("agent")
    loaded, name = algorithm.load("agent"), algorithm.__name__
    report(f"{name} weights", torch.nn.utils.parameters_to_vector(loaded.policy.parameters()))
    report(f"{name} action", loaded.predict(np.full(loaded.observation_space.shape, 0.1), deterministic=True)[0])
