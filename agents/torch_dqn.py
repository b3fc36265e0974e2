"""DQN in PyTorch, as an agent in plain Python. It needs `pip install torch`.

rl-triad run CartPole-v1 -a agents/torch_dqn.py:TorchDQN --steps 30000 --seeds 4 -o runs/torch
"""

import copy

import numpy as np
import torch
from torch import nn

CAPACITY, BATCH, WARMUP, TARGET_PERIOD = 50_000, 64, 1000, 250


class TorchDQN:
    def __init__(self, env, rng, alpha=1e-3, gamma=0.99):
        """PyTorch's own generator is seeded for each run, so each has its own first weights."""
        (size,), self.actions = env.observation_space.shape, int(env.action_space.n)
        layers = nn.Linear(size, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
        self.net = nn.Sequential(*layers, nn.Linear(64, self.actions))
        self.target = copy.deepcopy(self.net)
        self.optimizer = torch.optim.Adam(self.net.parameters(), lr=alpha)
        self.rng, self.gamma, self.steps = rng, gamma, 0
        self.memory, self.widths = torch.zeros(CAPACITY, 2 * size + 3), (size, size, 1, 1, 1)

    @torch.no_grad()
    def q(self, state):
        return self.net(torch.as_tensor(state)).numpy()

    def act(self, state):
        explores = self.rng.random() < max(0.05, 1 - self.steps / 5000)
        return int(self.rng.integers(self.actions) if explores else self.q(state).argmax())

    def update(self, state, action, reward, after, terminated, truncated):
        row = np.concatenate([state, after, [action, reward, self.gamma * (not terminated)]])
        self.memory[self.steps % CAPACITY] = torch.from_numpy(row)
        self.steps += 1
        if self.steps % TARGET_PERIOD == 0:
            self.target.load_state_dict(self.net.state_dict())
        if self.steps < WARMUP:
            return
        batch = self.memory[self.rng.integers(min(self.steps, CAPACITY), size=BATCH)]
        states, afters, actions, rewards, discounts = batch.split(self.widths, dim=1)
        with torch.no_grad():
            targets = rewards + discounts * self.target(afters).amax(1, keepdim=True)
        loss = nn.functional.huber_loss(self.net(states).gather(1, actions.long()), targets)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
