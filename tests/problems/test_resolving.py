import gymnasium as gym
import pytest

import rl_triad as rt
from rl_triad.problems import as_problem


def test_every_way_of_naming_a_problem(tmp_path):
    mdp = as_problem("howard").mdp
    mdp.save(tmp_path / "h (1).toml")
    ways = [
        "rl_triad/Howard-v0",
        gym.make("rl_triad/Howard-v0"),
        mdp,
        tmp_path / "h (1).toml",
        str(tmp_path / "h (1).toml"),
    ]
    assert all(as_problem(way).mdp.P == mdp.P for way in ways)
    assert as_problem("random-walk(States=19)").mdp.states == 19
    assert as_problem("FrozenLake-v1(is_slippery=False, max_episode_steps=7)").limit == 7


def test_a_wrapper_is_never_bypassed():
    doubled = gym.wrappers.TransformReward(gym.make("rl_triad/Howard-v0"), lambda r: 2 * r)
    plain, wrapped = (
        rt.run(env, "Sarsa(epsilon=1)", steps=50, seeds=2) for env in ("Howard", doubled)
    )
    assert (
        wrapped.curves("reward")["Sarsa(epsilon=1)"]
        == 2 * plain.curves("reward")["Sarsa(epsilon=1)"]
    ).all()
    assert as_problem(doubled).default("gamma") == 0.9


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Clifwalking", "did you mean 'CliffWalking'"),
        ("Taxi", "a Gymnasium id ends in its version"),
        ("Nothing-v0", "cannot make Nothing-v0"),
        ("missing.csv", "there is no file"),
        ("RandomWalk(state=3)", "did you mean 'states'"),
        ("RandomMDP(states=1e9)", "at most"),
        ("GridWorld(layout=dina)", "did you mean 'dyna'"),
    ],
)
def test_a_mistake_names_its_cause(name, cause):
    with pytest.raises(ValueError, match=cause):
        as_problem(name)


@pytest.mark.parametrize(
    "name", ["maze.txt", "robot.csv", "two_states.toml", "random.npz", "pendulum.py:Pendulum"]
)
def test_the_sample_problems_pass_the_checks_and_compile(root, name):
    problem = as_problem(str(root / "envs" / name))
    verdicts = [finding.verdict for finding in rt.check(problem.model)]
    assert verdicts == ["skipped" if problem.mdp else "pass", "pass", "pass", "pass"]
    assert rt.run(problem, "Sarsa", steps=500, seeds=2).steps["Sarsa"].tolist() == [500, 500]
