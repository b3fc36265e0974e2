import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from rl_triad.agents import TD, QLearning
from rl_triad.approximation import RBF, Aggregation, Fourier, Tiles
from rl_triad.approximation.observations import observations

SQUARE = spaces.Box(np.float32([-1, 0]), np.float32([1, 4]))
POINTS = np.random.default_rng(0).uniform([-1, 0], [1, 4], (50, 2))


def vector(features, point, space=SQUARE):
    coding = features.coding(observations(space), None)
    code, x = coding.coder.encode(point, 0), np.zeros(coding.size)
    for k in range(coding.coder.count(code, 0)):
        index, value = coding.coder.entry(code, 0, k)
        x[index] += value
    return x


def test_two_points_share_the_tiles_that_the_books_tilings_give_them():
    def cells(point):
        scaled = (point - [-1, 0]) / [2, 4] * 8
        return {(k, *np.floor(scaled + np.array([k, 3 * k % 8]) / 8)) for k in range(8)}

    for one, other in itertools.product(POINTS[:20], POINTS[:20] * 0.95):
        assert vector(Tiles(), one) @ vector(Tiles(), other) == len(cells(one) & cells(other))


def test_a_point_outside_counts_as_the_nearest_bound():
    assert (vector(Tiles(), np.array([1e300, -5])) == vector(Tiles(), np.array([1, 0]))).all()


def test_hashed_tiles_keep_what_neighbours_share():
    plain, hashed = Tiles(tiles=64), Tiles(tiles=64, size=100_003)
    for point in POINTS[:10]:
        near = point + np.array([0.01, 0.02])
        assert vector(hashed, point) @ vector(hashed, near) == vector(plain, point) @ vector(
            plain, near
        )


def test_subsets_ignore_the_other_dimensions_and_many_are_paired():
    tiles = Tiles(subsets=((0,),))
    assert (vector(tiles, np.array([0.3, 0])) == vector(tiles, np.array([0.3, 4]))).all()
    assert vector(Tiles(), np.zeros(6), spaces.Box(-1, 1, (6,))).sum() == 8 * 15


def test_smooth_features_follow_their_formulas():
    for point in POINTS[:5]:
        s = (point - [-1, 0]) / [2, 4]
        grid = np.array(list(itertools.product(range(4), repeat=2)))
        assert vector(Fourier(3), point) == pytest.approx(np.cos(np.pi * grid @ s))
        distance = ((s - grid / 3) ** 2).sum(1)
        assert vector(RBF(4, width=0.5), point) == pytest.approx(
            np.exp(-distance / (2 * (0.5 / 3) ** 2))
        )


def test_aggregation_groups_neighbours():
    assert [vector(Aggregation(2), s, spaces.Discrete(4)).argmax() for s in range(4)] == [
        0,
        0,
        1,
        1,
    ]


def test_discrete_spaces_are_numbered_from_their_starts():
    space = spaces.Tuple((spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 2], start=[5, 0])))
    states = observations(space)
    every = [(a, np.array([b, c])) for a in (-1, 0, 1) for b in (5, 6) for c in (0, 1)]
    assert list(map(states.number, every)) == list(range(12))
    with pytest.raises(ValueError, match="is not in Tuple"):
        states.number((2, np.array([5, 0])))


@pytest.mark.parametrize(
    ("agent", "problem", "cause"),
    [
        (QLearning(), "CartPole-v1", r"dimensions 1 and 3; .*Tiles\(low=\(...\), high="),
        (QLearning(), "Pendulum-v1", "discrete actions"),
        (QLearning(features=Tiles(tiles=(2, 3))), "Howard", "needs one count, or 1"),
        (QLearning(features=Tiles(tiles=10**6)), "MountainCar", "the limit is"),
        (TD(features=np.eye(3)), "Howard", r"shape \(2, features\)"),
        (TD(lam=0.5, trace="replacing"), "Baird", "features of 0 and 1"),
        (TD(behavior=(1, 0)), "Baird", "does not cover target: it never takes action solid"),
    ],
)
def test_what_does_not_suit_is_refused_plainly(agent, problem, cause):
    with pytest.raises(ValueError, match=cause):
        agent.start(gym.make(problem) if "-v" in problem else problem)
