"""Problems with continuous states."""

import math
from typing import ClassVar

from rl_triad.compiled import Flag, Rng, kernel, normal
from rl_triad.envs.dynamics import Dynamics, State, clip, uniform
from rl_triad.settings.checks import checked, switch

TWELVE_DEGREES = 12 * 2 * math.pi / 360


class UniformStart(Dynamics):
    """Starts at random in a range, which the reset options `low` and `high` can replace."""

    start_range: ClassVar[tuple[float, float]]

    def start(self, rng: Rng) -> State:
        low, high = self.start_range
        return self.start_between(rng, low, high)

    def start_between(self, rng: Rng, low: float, high: float) -> State:
        return (
            uniform(rng, low, high),
            uniform(rng, low, high),
            uniform(rng, low, high),
            uniform(rng, low, high),
        )


@kernel
class MountainCar(UniformStart):
    """Rock a weak car up a hill, for −1 a step (Sutton & Barto 2018, Example 10.1).

    The observation is (position, velocity); the actions are reverse, coast and forward.
    """

    actions: ClassVar = 3
    low: ClassVar = (-1.2, -0.07)
    high: ClassVar = (0.5, 0.07)
    observation_names: ClassVar = ("Position", "Velocity")
    steps_per_frame: ClassVar = 3
    gamma: ClassVar = 1.0
    start_range: ClassVar = (-0.6, -0.4)

    def start_between(self, rng: Rng, low: float, high: float) -> State:
        return uniform(rng, low, high), 0.0

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        x, v = state
        v = clip(v + 0.001 * (action - 1) - 0.0025 * math.cos(3.0 * x), -0.07, 0.07)
        x += v
        if x <= -1.2:
            return (-1.2, 0.0), -1.0, False
        if x >= 0.5:
            return (0.5, v), -1.0, True
        return (x, v), -1.0, False


@kernel
class PuddleWorld(Dynamics):
    """Reach the top right corner in noisy steps, avoiding two costly puddles (Sutton 1996).

    The observation is (x, y); the actions are up, right, down and left.
    """

    actions: ClassVar = 4
    low: ClassVar = (0.0, 0.0)
    high: ClassVar = (1.0, 1.0)
    observation_names: ClassVar = ("x", "y")
    gamma: ClassVar = 1.0

    def start(self, rng: Rng) -> State:
        x, y = 1.0, 1.0
        while x + y > 1.9:
            x, y = rng.random(), rng.random()
        return x, y

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        right, up = (0.0, 1.0, 0.0, -1.0)[action], (1.0, 0.0, -1.0, 0.0)[action]
        x = clip(state[0] + 0.05 * right + 0.01 * normal(rng), 0.0, 1.0)
        y = clip(state[1] + 0.05 * up + 0.01 * normal(rng), 0.0, 1.0)
        to_level = (x - clip(x, 0.1, 0.45)) ** 2 + (y - 0.75) ** 2
        to_upright = (x - 0.45) ** 2 + (y - clip(y, 0.4, 0.8)) ** 2
        depth = max(0.0, 0.1 - math.sqrt(min(to_level, to_upright)))
        return (x, y), -1.0 - 400.0 * depth, x + y > 1.9


@kernel
class CartPole(UniformStart):
    """Balance a pole on a cart, for +1 a step, exactly as in Gymnasium's CartPole-v1.

    The observation is (x, ẋ, θ, θ̇); the actions push left and right. With `sutton_barto_reward`,
    failure pays −1 and every other step 0.
    """

    actions: ClassVar = 2
    low: ClassVar = (-4.8, -100.0, -2 * TWELVE_DEGREES, -100.0)
    high: ClassVar = (4.8, 100.0, 2 * TWELVE_DEGREES, 100.0)
    usual_range: ClassVar = ((-2.4, -3.0, -TWELVE_DEGREES, -3.5), (2.4, 3.0, TWELVE_DEGREES, 3.5))
    gamma: ClassVar = 0.99
    start_range: ClassVar = (-0.05, 0.05)

    sutton_barto_reward: Flag = False

    def __post_init__(self) -> None:
        checked("sutton_barto_reward", switch, self.sutton_barto_reward)

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        x, speed, angle, spin = state
        cos, sin = math.cos(angle), math.sin(angle)
        push = (20.0 * action - 10.0 + 0.05 * spin * spin * sin) / 1.1
        spin_rate = (9.8 * sin - cos * push) / (0.5 * (4.0 / 3.0 - 0.1 * cos * cos / 1.1))
        acceleration = push - 0.05 * spin_rate * cos / 1.1
        x, angle = x + 0.02 * speed, angle + 0.02 * spin
        failed = abs(x) > 2.4 or abs(angle) > TWELVE_DEGREES
        reward = (-1.0 if failed else 0.0) if self.sutton_barto_reward else 1.0
        return (x, speed + 0.02 * acceleration, angle, spin + 0.02 * spin_rate), reward, failed


@kernel
class Acrobot(UniformStart):
    """Swing a two-link arm above its bar, for −1 a step, exactly as in Gymnasium's Acrobot-v1.

    The observation is (cos θ₁, sin θ₁, cos θ₂, sin θ₂, θ̇₁, θ̇₂); the torques are −1, 0 and 1.
    """

    actions: ClassVar = 3
    low: ClassVar = (-1.0, -1.0, -1.0, -1.0, -4 * math.pi, -9 * math.pi)
    high: ClassVar = (1.0, 1.0, 1.0, 1.0, 4 * math.pi, 9 * math.pi)
    steps_per_frame: ClassVar = 2
    gamma: ClassVar = 1.0
    start_range: ClassVar = (-0.1, 0.1)

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        torque = action - 1.0
        k1 = _acrobot_rates(state, torque)  # One Runge-Kutta step of 0.2 s.
        k2 = _acrobot_rates(_along(state, k1, 0.1), torque)
        k3 = _acrobot_rates(_along(state, k2, 0.1), torque)
        k4 = _acrobot_rates(_along(state, k3, 0.2), torque)
        slope = _along(_along(_along(k1, k2, 2.0), k3, 2.0), k4, 1.0)
        upper, lower, upper_spin, lower_spin = _along(state, slope, 0.2 / 6.0)
        after = (
            _wrapped(upper),
            _wrapped(lower),
            clip(upper_spin, -4 * math.pi, 4 * math.pi),
            clip(lower_spin, -9 * math.pi, 9 * math.pi),
        )
        is_up = -math.cos(upper) - math.cos(upper + lower) > 1.0
        return after, 0.0 if is_up else -1.0, is_up

    def observe(self, state: State) -> State:
        a, b, upper_spin, lower_spin = state
        return math.cos(a), math.sin(a), math.cos(b), math.sin(b), upper_spin, lower_spin


def _acrobot_rates(state: State, torque: float) -> State:
    upper, lower, upper_spin, lower_spin = state
    cos, sin = math.cos(lower), math.sin(lower)
    d1, d2 = 3.5 + cos, 1.25 + 0.5 * cos
    phi2 = 4.9 * math.sin(upper + lower)
    phi1 = -(0.5 * lower_spin + upper_spin) * lower_spin * sin + 14.7 * math.sin(upper) + phi2
    lower_rate = (torque + phi1 * d2 / d1 - 0.5 * upper_spin**2 * sin - phi2) / (1.25 - d2**2 / d1)
    return upper_spin, lower_spin, -(d2 * lower_rate + phi1) / d1, lower_rate


def _along(state: State, rates: State, time: float) -> State:
    return (
        state[0] + time * rates[0],
        state[1] + time * rates[1],
        state[2] + time * rates[2],
        state[3] + time * rates[3],
    )


def _wrapped(angle: float) -> float:
    return angle - math.tau * math.floor(angle / math.tau + 0.5)
