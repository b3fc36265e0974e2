"""An optimizer for any agent, which shortens a step along δz when the trace z is long.

rl-triad run MountainCar -a 'Sarsa(lam=0.9, optimizer="agents/bounded.py:Bounded")' --episodes 50
"""

import rl_triad as rt
from rl_triad.approximation import Optimizer


class Bounded(Optimizer):
    """w ← w + αδz/max(1, ακ‖z‖₁)"""

    kappa: float = 2.0

    def rule(self, weights):
        return BoundedStep(self.kappa)


@rt.kernel
class BoundedStep:
    kappa: float

    def step(self, weights, alpha, direction):
        z = direction.unscaled()
        weights.step(alpha / max(1.0, alpha * self.kappa * z.norm(1)), direction)
