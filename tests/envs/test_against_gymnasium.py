"""Reset options and vector environments, with Gymnasium's own as the reference."""

import pickle
import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import rl_triad as rt

SETTINGS = {
    "Howard": {"max_episode_steps": 5},
    "Gambler": {},
    "Bandit": {},
    "BlockingMaze": {"switch_at": 6},
    "Crawler": {},
    "CartPole": {},
    "Backgammon": {"max_episode_steps": 5},
}


def both(name, count=3, **settings):
    return [
        gym.make_vec(f"rl_triad/{name}-v0", count, vectorization_mode=mode, **settings)
        for mode in ("vector_entry_point", "sync")
    ]


def assert_same(ours, theirs):
    assert data_equivalence(ours, theirs, exact=True), (ours, theirs)


@pytest.mark.parametrize(
    ("name", "original"),
    [("CartPole", "CartPole-v1"), ("MountainCar", "MountainCar-v0"), ("Acrobot", "Acrobot-v1")],
)
@pytest.mark.parametrize("options", [{"low": 0.1, "high": 0.2}, {"low": -0.7}, {"high": 0.3}, {}])
def test_low_and_high_bound_the_start_as_in_gymnasium(name, original, options):
    ours, theirs = gym.make(f"rl_triad/{name}-v0"), gym.make(original)
    for arguments in ({"seed": 3, "options": options}, {}):
        assert ours.reset(**arguments)[0] == pytest.approx(theirs.reset(**arguments)[0], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Howard", {"state": 1}, "takes no reset options"),
        ("PuddleWorld", {"low": 0}, "takes no reset options"),
        ("CartPole", {"lo": 0}, "are low and high"),
        ("CartPole", {"low": 1}, "must not be above high"),
        ("CartPole", {"high": [1, 2]}, "high takes one value"),
    ],
)
def test_other_reset_options_are_refused(name, options, message):
    for env in (gym.make(f"rl_triad/{name}-v0"), *both(name)):
        with pytest.raises(ValueError, match=message):
            env.reset(options=options)


@pytest.mark.parametrize("name", SETTINGS)
def test_any_mix_of_steps_and_resets_gives_what_the_synchronous_form_does(name):
    ours, theirs = both(name, render_mode="rgb_array", disable_env_checker=True, **SETTINGS[name])
    for attribute in ("metadata", "render_mode", "autoreset_mode", "observation_space"):
        assert getattr(ours, attribute) == getattr(theirs, attribute)
    bounds = {"low": 0.1, "high": 0.2} if name == "CartPole" else {}
    resets = [
        (time.time_ns(), {}),
        (None, {"reset_mask": np.array([False, True, False])}),
        ([4, None, 5], bounds),
        (7, {"reset_mask": np.array([True, False, True])} | bounds),
        (2**100, {"reset_mask": np.array([True, True, False])}),
        ([1, 2**63, None], {}),
    ]
    rng = np.random.default_rng(0)
    for seed, options in resets:
        assert_same(*(envs.reset(seed=seed, options=dict(options)) for envs in (ours, theirs)))
        assert ours.np_random_seed == theirs.np_random_seed
        ended = np.zeros(3, bool)
        for actions in rng.integers(ours.single_action_space.n, size=(9, 3)):
            actions[ended] = -1  # What an environment that has ended is given is ignored.
            expected = theirs.step(actions)
            assert_same(ours.step(actions), expected)
            ended = expected[2] | expected[3]
        assert_same(ours.render(), theirs.render())
        ours = pickle.loads(pickle.dumps(ours))


@pytest.mark.parametrize(
    ("mask", "error"),
    [
        ([1], TypeError),
        (None, TypeError),
        (np.array([True]), ValueError),
        (np.array([0, 1, 0]), TypeError),
        (np.zeros(3, bool), ValueError),
    ],
)
def test_a_faulty_reset_mask_is_refused_alike(mask, error):
    for envs in both("Howard"):
        envs.reset(seed=0)
        with pytest.raises(error, match="reset_mask"):
            envs.reset(options={"reset_mask": mask})


def test_a_first_reset_must_be_of_all():
    with pytest.raises(gym.error.ResetNeeded):
        both("Howard")[0].reset(options={"reset_mask": np.array([True, False, True])})


def test_unset_settings_mean_what_they_do_in_gymnasium():
    for envs in both("Acrobot", 1, max_episode_steps=None, disable_env_checker=False):
        envs.reset(seed=0)
        assert [envs.step([1])[3][0] for _ in range(500)] == [False] * 499 + [True]
        assert envs.render() == (None,)


def test_each_copy_of_backgammon_picks_among_its_own_afterstates():
    for envs in both("Backgammon"):
        _, infos = envs.reset(seed=0)
        counts = [len(afterstates) for afterstates in infos["afterstates"]]
        assert counts == infos["action_mask"].sum(1).tolist()
        assert len(set(counts)) > 1
        observations = envs.step(np.array(counts) - 1)[0]
        assert (observations == [afterstates[-1] for afterstates in infos["afterstates"]]).all()


def test_make_env_takes_any_problem(root):
    cliff = rt.make_env("CliffWalking", "ansi")
    assert (cliff.reset(seed=0)[0], cliff.step(1)[:2]) == (36, (36, -100))
    assert cliff.render().splitlines()[-1] == "@CCCCCCCCCCG"
    limited = rt.make_env("MountainCar(max_episode_steps=1)")
    limited.reset()
    assert limited.step(0)[3]
    assert rt.make_env(root / "envs/robot.csv").observation_space.n == 3
    assert rt.make_env("Taxi-v4").observation_space.n == 500
    with pytest.raises(ValueError, match=r"Taxi-v4\(render_mode=ansi\)"):
        rt.make_env("Taxi-v4", "ansi")
    with pytest.raises(ValueError, match="did you mean 'CliffWalking'"):
        rt.make_env("CliffWalkin")
