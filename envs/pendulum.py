"""A continuous problem of your own, which compiles as the built-in ones do. Copy it.

rl-triad check envs/pendulum.py:Pendulum
rl-triad run 'envs/pendulum.py:Pendulum(torque=3)' -a 'Sarsa(lam=0.9)' --episodes 100
"""

import math

import rl_triad as rt


@rt.kernel
class Pendulum(rt.Dynamics):
    """Swing a hanging pendulum to the top with a weak motor, for −1 a step."""

    actions = 3
    low = (-math.pi, -8.0)
    high = (math.pi, 8.0)
    gamma = 1.0

    torque: float = 2.0

    def start(self, rng):
        return 0.2 * rng.random() - 0.1, 0.0

    def step(self, state, action, rng):
        angle, speed = state
        speed += 0.05 * (self.torque * (action - 1) - 9.8 * math.sin(angle))
        speed = min(max(speed, -8.0), 8.0)
        angle = min(max(angle + 0.05 * speed, -math.pi), math.pi)
        return (angle, speed), -1.0, abs(angle) > 3.0
