"""Every seed is its own run, wherever the generator is kept."""

import random
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import rl_triad as rt

SHARED = np.random.default_rng(0)
DRAWS = {
    "Generator": lambda: np.random.default_rng().random,
    "seeded Generator": lambda: np.random.default_rng(5).random,
    "RandomState": lambda: np.random.RandomState(5).rand,
    "Random": lambda: random.Random(5).random,
    "space": lambda: spaces.Box(0, 1, ()).sample,
}


class Noisy(gym.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(1)

    def __init__(self, draw):
        self.parts = [{"draw": draw}]

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, float(self.parts[0]["draw"]()), True, False, {}


class Coin:
    def __init__(self, kind="Random"):
        self.policy = SimpleNamespace(draw=DRAWS[kind]())

    def act(self, state):
        return int(self.policy.draw() < 0.5)

    def update(self, *transition):
        pass


class SharedCoin(Coin):
    def act(self, state):
        return int(SHARED.random() < 0.5)


class Idle(Coin):
    def act(self, state):
        return 0


PAID = rt.FiniteMDP.from_arrays([[[1], [1]]], [[0, 1]])


def check_distinct_and_repeatable(problem, agent):
    def rewards(seeds):
        (curves,) = (
            rt.run(problem, agent, steps=60, points=60, seeds=seeds).curves("reward").values()
        )
        return curves

    curves = rewards(30)
    assert len(np.unique(curves, axis=0)) == 30
    assert (rewards([17]) == curves[17]).all()


@pytest.mark.parametrize("kind", DRAWS)
def test_an_environments_own_generator(kind):
    check_distinct_and_repeatable(Noisy(DRAWS[kind]()), Idle)


@pytest.mark.parametrize("draw", [lambda: SHARED.random(), lambda: np.random.rand()])
def test_an_environment_that_draws_from_a_global(draw):
    check_distinct_and_repeatable(Noisy(draw), Idle)


@pytest.mark.parametrize("kind", DRAWS)
def test_an_agents_own_generator(kind):
    check_distinct_and_repeatable(PAID, Coin(kind))
    check_distinct_and_repeatable(PAID, rt.sweep(Coin, kind=kind))


def test_a_global_generator_is_seeded_for_each_run_and_put_back():
    before = SHARED.bit_generator.state
    check_distinct_and_repeatable(PAID, SharedCoin)
    assert SHARED.bit_generator.state == before


def test_a_trained_learner():
    learner = rt.agents.QLearning(epsilon=0.9).start(PAID).learn(steps=50)
    weights = learner.weights
    check_distinct_and_repeatable(PAID, learner)
    assert (learner.weights == weights).all()


def test_the_summary_says_when_the_seeds_are_one_run():
    class Reseeding(Noisy):
        def reset(self, *, seed=None, options=None):
            self.parts[0]["draw"] = np.random.default_rng(0).random
            return 0, {}

    assert "all 5 runs are identical" in str(
        rt.run(Reseeding(None), Idle, steps=9, seeds=5).summary()
    )
    assert "identical" not in str(rt.run(PAID, Coin, steps=60, seeds=5).summary())
