from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.envs.dynamics import table_dynamics
from rl_triad.mdp import Outcomes


def test_the_cliff_is_gymnasiums():
    ours, theirs = (
        gym.make("rl_triad/CliffWalking-v0").unwrapped.P,
        gym.make("CliffWalking-v1").unwrapped.P,
    )
    assert all(ours[state] == theirs[state] for state in range(47))
    assert ours[36][1] == [(1, 36, -100, False)]


def test_a_coasting_car_has_no_time_limit():
    env = gym.make("rl_triad/MountainCar-v0")
    env.reset(seed=0)
    assert not any(any(env.step(1)[2:4]) for _ in range(201))


@pytest.mark.parametrize(
    ("name", "theirs"),
    [("MountainCar", "MountainCar-v0"), ("CartPole", "CartPole-v1"), ("Acrobot", "Acrobot-v1")],
)
def test_physics_matches_gymnasiums_step_for_step(name, theirs):
    ours, theirs = gym.make(f"rl_triad/{name}-v0").unwrapped, gym.make(theirs).unwrapped
    rng, endings = np.random.default_rng(0), 0
    observation = ours.reset(seed=0)[0]
    assert observation == pytest.approx(theirs.reset(seed=0)[0], abs=1e-7)
    for _ in range(3000):
        # Pushing with the motion reaches the walls, the speed limits and the goal.
        action = (
            2 * int(observation[-1] > 0)
            if name != "CartPole" and rng.random() < 0.8
            else rng.integers(ours.action_space.n)
        )
        theirs.state = np.array(ours.state)
        (observation, *rest, _), (expected, *their_rest, _) = ours.step(action), theirs.step(action)
        assert rest == their_rest
        assert observation == pytest.approx(
            np.minimum(expected, ours.observation_space.high), abs=2e-6
        )
        if rest[1]:
            endings += 1
            observation, _ = ours.reset()
            theirs.reset()
    assert endings > 5


def test_a_puddle_costs_by_its_depth():
    env = gym.make("rl_triad/PuddleWorld-v0")
    env.reset(seed=0)
    env.unwrapped.state = 0.2, 0.75
    (_, y), reward, *_ = env.step(1)
    assert reward == pytest.approx(-1 - 400 * (0.1 - abs(y - 0.75)), abs=1e-4)


def test_every_start_occurs():
    env = gym.make("rl_triad/GridWorld-v0", layout="SGS")
    env.reset(seed=0)
    assert {env.reset()[0] for _ in range(100)} == {0, 2}


def test_a_maze_changes_at_its_step_and_a_new_seed_changes_it_back():
    env = gym.make("rl_triad/BlockingMaze-v0", switch_at=7)
    for _ in range(2):
        env.reset(seed=0)
        arrivals = [env.step(action)[0] for action in (1, 1, 1, 1, 1, 0, 0, 2, 0)]
        assert arrivals[-3:] == [3 * 9 + 8, 4 * 9 + 8, 4 * 9 + 8]  # It walks out of the new wall.


def test_each_seed_draws_its_own_bandit():
    env = gym.make("rl_triad/Bandit-v0")
    best = [(env.reset(seed=seed), env.unwrapped.mdp.reward.max())[1] for seed in range(2000)]
    assert np.mean(best) == pytest.approx(1.53875, abs=0.04)
    pulls = [env.step(0)[1] for _ in range(10_000)]
    assert (np.mean(pulls), np.std(pulls)) == pytest.approx(
        (env.unwrapped.mdp.reward[0], 1), abs=0.04
    )


def test_a_users_forbidden_action_is_refused():
    mdp = rt.FiniteMDP.from_arrays(np.ones((1, 2, 1)), [[0, 1]], allowed=[[1, 0]])
    env = gym.make("rl_triad/FiniteMDP-v0", mdp=mdp)
    assert env.reset()[1]["action_mask"].tolist() == [1, 0]
    with pytest.raises(ValueError, match="not allowed"):
        env.step(1)


@pytest.mark.parametrize(("states", "outcomes"), [(3, 3), (9, 9), (40, 40), (700, 3), (3000, 9)])
def test_an_outcome_is_the_one_that_its_draw_falls_on(states, outcomes):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(outcomes, 0.3), (states, 2))
    chances[0, 0] = [0.25, 0.5, 0.25, *[0] * (outcomes - 3)]
    places = np.indices(chances.shape)
    mdp = rt.FiniteMDP.from_outcomes(states, 2, Outcomes(*places, chances))
    dynamics = table_dynamics(mdp)
    for draw in (0, 0.25, 0.5, 0.75, np.nextafter(0.25, 0), 1 - 1e-9, *rng.random(300)):
        for state, action in ((0, 0), (states - 1, 1), (1, 0)):
            fixed = SimpleNamespace(random=lambda draw=draw: draw)
            expected = (chances[state, action].cumsum() <= draw).sum()
            assert dynamics.step(state, action, fixed)[0] == expected
