"""Off-policy TD(0) in plain Python. Copy it, and change the update.

rl-triad check agents/plain_td.py:PlainTD
rl-triad run Baird -a 'agents/plain_td.py:PlainTD(alpha=[0.001, 0.01])' --steps 5000
"""

import numpy as np


class PlainTD:
    def __init__(self, env, rng, alpha=0.05):
        """A constructor is given `env` and `rng` if it asks. The rest are its settings."""
        mdp = env.unwrapped.mdp
        self.rng, self.alpha, self.gamma = rng, alpha, mdp.gamma
        self.features = np.eye(mdp.states) if mdp.features is None else mdp.features
        self.behavior = mdp.policy(mdp.behavior)
        self.target = self.behavior if mdp.target is None else mdp.policy(mdp.target)
        initial = 0 if mdp.initial is None else mdp.initial
        self.weights = initial + np.zeros(self.features.shape[1])

    def v(self, state):
        return self.weights @ self.features[state]

    def act(self, state):
        return self.rng.choice(len(self.behavior[state]), p=self.behavior[state])

    def update(self, state, action, reward, next_state, terminated, truncated):
        rho = self.target[state, action] / self.behavior[state, action]
        delta = reward + (0 if terminated else self.gamma * self.v(next_state)) - self.v(state)
        self.weights += self.alpha * rho * delta * self.features[state]
