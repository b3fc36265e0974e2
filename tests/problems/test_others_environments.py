"""Environments as other people write them."""

import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

import rl_triad as rt
from rl_triad.agents import DQN, TD, ActorCritic, QLearning
from rl_triad.approximation import Table, Tiles


def returns(env, agent="QLearning", **options):
    (curves,) = (
        rt.run(env, agent, **{"episodes": 3, "seeds": 1} | options).curves("return").values()
    )
    return curves[0].tolist()


class Once(gym.Env):
    """One step, which pays `pay` and the action's number."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)
    pay = 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.pay + action, True, False, {}


class First:
    def act(self, state):
        return 0

    def update(self, *transition):
        pass


def test_a_copy_has_what_was_set_after_construction(tmp_path):
    class Remade(Once, gym.utils.EzPickle):
        def __init__(self):
            gym.utils.EzPickle.__init__(self)
            self.pay, self.simulator = 1.0, threading.Lock()

    env = Remade()
    for env.pay in (7.0, 8.0):
        assert returns(env, First, out=tmp_path) == [env.pay] * 3


def test_a_patched_step_is_called_and_steps_the_copy():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    true_step = env.unwrapped.step

    def step(action):
        state, _, ended, cut, info = true_step(1)
        return state, state, ended, cut, info

    env.unwrapped.step = step
    assert returns(env) == [4 + 8 + 12] * 3
    with pytest.raises(ValueError, match="does not follow its table"):
        rt.solve(env)


class Taxed(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 1, *rest


class GoalDoubled(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, 2 * reward, *rest


class NeverSlips(FrozenLakeEnv):
    def step(self, action):
        outcomes = self.P[self.s][action]
        _, self.s, reward, ended = outcomes[len(outcomes) // 2]
        return self.s, reward, ended, False, {}


@pytest.mark.parametrize("env", [Taxed(), GoalDoubled(map_name="8x8"), NeverSlips()], ids=type)
def test_a_table_that_step_does_not_follow_gives_no_exact_answer(env):
    with pytest.raises(ValueError, match="does not follow its table"):
        rt.solve(env, gamma=1)
    assert rt.run(env, First, episodes=1, seeds=1).optima == {}


def test_a_subclass_that_follows_its_table_is_solved():
    class Lake(FrozenLakeEnv):
        pass

    assert rt.solve(Lake(), gamma=1).start_value == pytest.approx(14 / 17)


class Stairs(gym.Env):
    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(1)

    def __init__(self):
        self.P = {s: {0: [(1.0, max(s - 1, 0), -1.0, s == 0)]} for s in range(3)}

    def reset(self, *, seed=None, options=None):
        self.s = 2
        return self.s, {}

    def step(self, action):
        ended, self.s = self.s == 0, max(self.s - 1, 0)
        return self.s, -1.0, ended, False, {}


def test_the_start_is_the_one_that_reset_gives():
    mistaken = Stairs()
    mistaken.initial_state_distrib = np.array([1.0, 0, 0])
    assert rt.solve(mistaken, gamma=1).start_value == -3
    assert rt.solve(Stairs(), gamma=1).start_value == -3
    results = rt.run(Stairs(), "QLearning(gamma=1)", episodes=1, seeds=1, metrics="greedy_value")
    assert results.curves()["QLearning(gamma=1)"].tolist() == [[-3]]


def test_a_table_may_be_on_a_wrapper_and_p_may_be_no_table():
    class Halved(gym.RewardWrapper):
        P = ({0: [(1.0, max(s - 1, 0), -0.5, s == 0)]} for s in range(3))

        def reward(self, reward):
            return reward / 2

    Halved.P = list(Halved.P)
    assert rt.solve(Halved(Stairs()), gamma=1).v.tolist() == [-0.5, -1, -1.5]
    env = Stairs()
    env.P = np.ones((3, 1, 3))
    assert returns(env) == [-3] * 3


def corridor(space, see):
    class Corridor(gym.Env):
        observation_space, action_space = space, spaces.Discrete(1)

        def reset(self, *, seed=None, options=None):
            self.t = 0
            return see(0), {}

        def step(self, action):
            self.t += 1
            return see(self.t), float(self.t == 3), self.t == 3, False, {}

    return Corridor()


def overwriting(holder, key):
    return lambda t: holder.__setitem__(key, t) or holder


WIDE = spaces.Dict(image=spaces.Box(0, 255, (5, 5), np.uint8), mission=spaces.Text(9))


@pytest.mark.parametrize(
    ("space", "see"),
    [
        (spaces.MultiDiscrete([4]), overwriting([0], 0)),
        (spaces.Dict(x=spaces.Discrete(4)), overwriting({}, "x")),
        (spaces.Box(0, 100, (1,), int), lambda t: np.array([t])),
        (spaces.Dict(x=spaces.Box(-1, 3, (2,), int)), lambda t: {"x": np.array([t, -1])}),
        (WIDE, lambda t: {"image": np.full((5, 5), t, np.uint8), "mission": "go"}),
    ],
    ids=["list", "dict", "whole Box", "Box in a dict", "picture and text"],
)
def test_whole_numbers_get_a_table_however_they_come(space, see):
    learner = QLearning(alpha=1, gamma=0.5).start(corridor(space, see)).learn(episodes=5)
    assert [learner.q(see(t))[0] for t in range(3)] == [0.25, 0.5, 1]


def test_text_that_is_not_seen_is_mentioned_and_a_full_table_is_refused():
    env = corridor(WIDE, lambda t: {"image": np.full((5, 5), t, np.uint8), "mission": "go"})
    assert "no number: mission" in str(rt.run(env, "QLearning", episodes=1, seeds=1).summary())
    with pytest.raises(ValueError, match="the table is full"):
        QLearning(features=Table(size=2)).start(env).learn(episodes=1)


def test_the_upper_bound_is_in_the_top_tile_and_beyond_it_is_counted():
    env = corridor(spaces.Box(0, 20, (1,)), lambda t: np.array([10.5 * t]))
    learner = TD(alpha=1, features=Tiles(tilings=1, tiles=5)).start(env)
    learner.update(np.array([19.9]), 0, 1.0, np.array([19.9]), True, False)
    assert learner.v(np.array([20.0])) == 1
    summary = rt.run(env, learner.agent, episodes=4, seeds=2).summary()
    assert "8 observations outside the features' bounds" in str(summary)


def test_masks_from_a_method_are_used_announced_and_can_be_turned_off():
    class Locked(Once):
        def action_masks(self):
            return np.array([True, False])

    assert returns(Locked(), episodes=50) == [0] * 50
    assert 1 in returns(Locked(), episodes=50, masks=False)
    assert "masks=False" in str(rt.run(Locked(), "QLearning", episodes=1, seeds=1).summary())


def test_taxi_without_its_mask_is_gymnasiums():
    env, total = gym.make("Taxi-v4"), 0
    env.reset(seed=0), env.action_space.seed(0)
    for _ in range(40_000):
        _, reward, *ends, _ = env.step(env.action_space.sample())
        total += reward
        any(ends) and env.reset()
    results = rt.run("Taxi-v4", "QLearning(epsilon=1)", steps=40_000, seeds=4, masks=False)
    assert results.summary("reward")[0]["mean"] == pytest.approx(total / 40_000, abs=0.1)
    assert not results.notes


def test_forbidden_actions_are_counted():
    class Greedy(First):
        def act(self, state):
            return 49

    summary = rt.run("Gambler", Greedy, steps=100, seeds=1).summary()
    assert 50 < summary[0]["forbidden"] <= 100
    assert "forbidden actions taken" in str(summary)


def test_a_sweep_of_gamma_is_scored_by_one_gamma():
    agents = rt.sweep(QLearning, gamma=[0.5, 0.9999], alpha=1.0, initial=0.0, epsilon=1.0)
    results = rt.run(
        "FrozenLake-v1(is_slippery=False)", agents, steps=50_000, seeds=2, metrics="greedy_value"
    )
    assert [curves[:, -1].tolist() for curves in results.curves().values()] == [
        [pytest.approx(0.99**5)] * 2
    ] * 2
    assert results.optima["greedy_value"] == pytest.approx(0.99**5)


def test_an_unset_gamma_is_the_problems_for_every_agent():
    assert DQN().start("MountainCar").setup.gamma == 1


def test_a_default_typed_out_gives_the_same_run():
    default = ActorCritic().start("GridWorld")
    typed = ActorCritic(alpha=default.setup.alpha).start("GridWorld")
    assert (default.learn(steps=3000).weights == typed.learn(steps=3000).weights).all()


def test_the_advice_on_other_actions_names_a_wrapper_that_takes_them():
    env = Once()
    env.action_space = spaces.MultiDiscrete([2, 2])
    with pytest.raises(ValueError, match="TransformAction"):
        QLearning().start(env)
