import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import AfterstateTD, Sarsa
from rl_triad.showcases.checkers import BAR, SIDE, opening, rules
from rl_triad.showcases.keepaway import HOLD, hand_coded
from rl_triad.showcases.matches import episode_returns, wins_against_random


def plays(own, theirs, high, low):
    """The mover's checkers after each play. Both sides are {the mover's point: count}."""
    position = np.zeros(2 * SIDE, np.int8)
    position[list(own)] = list(own.values())
    position[[SIDE + 23 - point for point in theirs]] = list(theirs.values())
    referee = rules()
    referee.find_plays(position, high, low)
    found = [referee.plays.at(k) for k in range(referee.plays.size)]
    return sorted(
        (np.repeat(np.arange(SIDE), p[:SIDE]).tolist(), int(p[SIDE + BAR])) for p in found
    )


@pytest.mark.parametrize(
    ("own", "theirs", "dice", "expected"),
    [
        ({BAR: 1, 10: 1}, {18: 2, 23: 2}, (6, 1), [([10, BAR], 0)]),  # Shut out.
        ({BAR: 1, 10: 1}, {18: 2, 23: 1, 17: 2}, (6, 1), [([4, 23], 1)]),  # Enter first, hitting.
        ({20: 1}, {9: 2}, (6, 5), [([14], 0)]),  # Only one die can be played: the higher.
        ({20: 1, 8: 1}, {14: 2, 2: 2}, (6, 5), [([8, 9], 0)]),  # Both must be, if they can.
        ({3: 1, 1: 1}, {}, (6, 1), [([0], 0), ([1], 0)]),  # A large die bears off the last checker.
        (
            {6: 1, 0: 1},
            {0 + 1: 2, 5: 2},
            (5, 1),
            [([0, 6], 0)],
        ),  # None comes off while one is outside.
        ({12: 1}, {9: 1, 3: 2}, (3, 3), [([6], 1)]),  # Doubles go as far as they can.
    ],
)
def test_the_rules_of_moving(own, theirs, dice, expected):
    assert plays(own, theirs, *dice) == expected


def test_the_opening_rolls_allow_as_many_plays_as_is_known():
    referee, counts = rules(), {}
    for dice in ((2, 1), (3, 1), (6, 5), (1, 1), (2, 2), (5, 5), (6, 6)):
        referee.find_plays(opening(), *dice)
        counts[dice] = referee.plays.size
    assert list(counts.values()) == [15, 16, 7, 42, 75, 4, 11]


def test_an_action_picks_an_afterstate_and_no_checker_is_lost():
    env, rng = gym.make("rl_triad/Backgammon-v0"), np.random.default_rng(0)
    (observation, info), terminated = env.reset(seed=0), False
    assert observation.shape == (198,)
    while not terminated:
        action = rng.integers(len(info["afterstates"]))
        expected, mover = info["afterstates"][action], info["player"]
        observation, reward, terminated, _, info = env.step(action)
        assert (observation == expected).all()
        units = observation[:192].reshape(2, 24, 4)
        on_points = (
            units[..., 0]
            + 2 * units[..., 1]
            + ((units[..., 2] + units[..., 3]) > 0)
            + 2 * units[..., 3]
        )
        assert on_points.sum(1) + 2 * observation[192:194] + 15 * observation[
            194:196
        ] == pytest.approx([15, 15])
    assert (reward, observation[194 + mover]) == (1 - mover, 1)


@pytest.mark.slow
def test_self_play_learns_to_beat_random_moves(tmp_path):
    learner = AfterstateTD().start("Backgammon").learn(episodes=5000)
    learner.save(tmp_path / "gammon.npz")
    again = rt.load_learner(tmp_path / "gammon.npz", "Backgammon")
    assert (again.learn(steps=100).weights == learner.learn(steps=100).weights).all()
    assert wins_against_random(learner, 500).mean() > 0.97


def test_self_play_by_hand_is_the_same_game():
    env, agent = gym.make("rl_triad/Backgammon-v0"), AfterstateTD()
    learner, (observation, info) = agent.start(env, seed=1), env.reset(seed=1)
    for _ in range(30):
        action = learner.act(observation, info)
        after, reward, terminated, truncated, info = env.step(action)
        learner.update(observation, action, reward, after, terminated, truncated)
        observation = after
    assert (learner.weights == agent.start(env, seed=1).learn(steps=30).weights).all()


@pytest.mark.slow
def test_learned_keepers_beat_the_fixed_policies_which_rank_as_published():
    rng = np.random.default_rng(0)
    hold, random, coded = (
        episode_returns("Keepaway", policy, 400).mean()
        for policy in (lambda _: HOLD, lambda _: rng.integers(3), hand_coded)
    )
    learned = rt.run(
        "Keepaway", {"": Sarsa(alpha=0.125 / 416, epsilon=0.01)}, episodes=10_000, seeds=2, points=5
    )
    assert hold < random < coded < learned.curves("return")[""][:, -1].min()
