"""The problems of the courses, against published answers and their own simulators."""

import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.problems import as_mdp


def returns(env, solution, episodes):
    env.reset(seed=0)
    totals = np.zeros(episodes)
    for episode in range(episodes):
        (observation, _), ended = env.reset(), False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(solution.act(observation))
            totals[episode] += reward
            ended = terminated or truncated
    return totals


def test_jacks_car_rental():
    solution = rt.solve("CarRental", method="policy-iteration", initial_policy=lambda _: 0)
    assert [solution.value((0, 0)), solution.value((20, 20))] == pytest.approx(
        [421.414, 636.990], abs=5e-4
    )
    assert (solution.iterations, solution.action((20, 0)), solution.action((0, 20))) == (5, 5, -4)
    assert rt.solve(solution.mdp).v == pytest.approx(solution.v, abs=1e-6)


def test_forest_and_inventory():
    assert rt.solve("Forest").v == pytest.approx([26.244, 29.484, 33.484])
    assert rt.solve("Inventory", objective="average").gain == pytest.approx(2.2045, abs=5e-5)


@pytest.mark.parametrize("name", ["Blackjack", "Blackjack-v1"])
def test_blackjacks_policy_is_the_books(name):
    solution = rt.solve(name)
    sticks_from = [
        [17, 13, 13, 12, 12, 12, 17, 17, 17, 17],
        [19, 18, 18, 18, 18, 18, 18, 18, 19, 19],
    ]
    for ace, showing, total in np.ndindex(2, 10, 10):
        hits = 12 + total < sticks_from[ace][showing]
        assert solution.act((12 + total, 1 + showing, ace)) == hits


def test_blackjacks_naturals():
    def value(rules, showing):
        return rt.solve(gym.make("Blackjack-v1", **rules)).value((21, showing, "natural"))

    assert [value({}, showing) for showing in (1, 5, 10)] == pytest.approx([9 / 13, 1, 12 / 13])
    plain = rt.solve("Blackjack").value((21, 5, 1))
    assert value({"sab": False}, 5) == pytest.approx(plain)
    assert value({"sab": False, "natural": True}, 5) == pytest.approx(1.5 * plain)


def test_blackjacks_value_is_what_gymnasium_pays():
    solution = rt.solve("Blackjack-v1")
    paid = returns(gym.make("Blackjack-v1"), solution, 30_000)
    assert abs(paid.mean() - solution.start_value) < 4 * paid.std() / np.sqrt(len(paid))


def test_a_racetrack_by_hand():
    # At speeds 1, 2 and 3 a car covers six cells. With slips, the first push takes two tries.
    assert rt.solve("Racetrack(layout='S.....G', slip=0)").start_value == -3
    assert rt.solve("Racetrack(layout='SG', slip=0.5)").start_value == pytest.approx(-2)
    track = as_mdp("Racetrack(layout='#G S.', slip=0)")
    assert track.P[0][track.action_labels.number((1, 0))] == [(1, 0, -1, False)]


class Slide(rt.Dynamics):
    actions, low, high, gamma = 1, (0.0,), (2.0,), 1.0

    def start(self, rng):
        return (0.0,)

    def step(self, state, action, rng):
        return (state[0] + 0.25,), state[0], state[0] + 0.25 >= 2


def test_a_discretized_slide_by_hand(tmp_path):
    # A quarter of each cell's points leave it, and a step pays the cell's middle on average.
    mdp = rt.discretize(rt.kernel(Slide)(), bins=2, samples=1024)
    assert rt.solve(mdp).v == pytest.approx([4 * 0.5 + 4 * 1.5, 4 * 1.5], rel=0.01)
    mdp.save(tmp_path / "slide.npz")
    assert [rt.FiniteMDP.load(tmp_path / "slide.npz").observed([x]) for x in (-5, 0.9, 1.1, 9)] == [
        0,
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("problem", "bins", "original", "least"),
    [
        ("CartPole", (3, 3, 6, 6), "CartPole-v1", 100),
        ("MountainCar-v0", 12, "MountainCar-v0", -199),
        ("Acrobot", (2, 2, 2, 2, 4, 4), "Acrobot-v1", -250),
    ],
)
def test_a_discretized_solution_acts_in_the_original(problem, bins, original, least):
    """Acting at random, the pole falls within a few dozen steps, and the others run out of time."""
    solution = rt.solve(rt.discretize(problem, bins), 0.99)
    assert returns(gym.make(original), solution, 5).mean() > least
