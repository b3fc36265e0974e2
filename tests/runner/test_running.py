import dataclasses
import random
import sys

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import ETD, GTD2, HTD, TD, TDC, TDRC, QLearning, Sarsa, TrueOnlineTD
from rl_triad.problems import as_mdp
from rl_triad.runner import local


def same(first, second, label, metric, seeds=slice(None)):
    return np.array_equal(
        first.curves(metric)[label][seeds], second.curves(metric)[label], equal_nan=True
    )


def test_a_run_depends_on_nothing_but_problem_settings_and_seed():
    crowd = rt.run("CliffWalking", [QLearning(), Sarsa(lam=0.5)], episodes=50, seeds=40)
    alone = rt.run("CliffWalking", Sarsa(lam=0.5), episodes=50, seeds=[7, 31], workers=1)
    assert crowd.labels == ["QLearning", "Sarsa(lam=0.5)"]
    assert all(same(crowd, alone, "Sarsa(lam=0.5)", metric, [7, 31]) for metric in alone.metrics)
    sparse = rt.run("CliffWalking", Sarsa(lam=0.5), episodes=50, seeds=[7, 31], points=5)
    assert sparse.x.tolist() == [10, 20, 30, 40, 50]
    assert sparse.curves()["Sarsa(lam=0.5)"] == pytest.approx(
        alone.curves()["Sarsa(lam=0.5)"].reshape(2, 5, 10).mean(2)
    )


@pytest.mark.parametrize(
    ("problem", "agents"),
    [
        ("Baird", rt.sweep(TDC, alpha=[0.001, 0.01, 1], eta=[1, 10], lam=[0, 0.3, 0.6])),
        ("Collision", rt.sweep(ETD, alpha=[0.001, 0.01], followon_decay=[0, 0.5], lam=[0.1, 0.9])),
        ("Collision", rt.sweep(TDRC, alpha=[0.01, 0.1], beta=[0, 1], optimizer="adam")),
        pytest.param(
            "Boyan",
            [rt.sweep(kind, alpha=[0.01, 0.1], lam=0.5) for kind in (TrueOnlineTD, HTD, GTD2)],
            marks=pytest.mark.slow,
        ),
        ("RandomWalk(states=99)", rt.sweep(TD, alpha=[0.1, 0.2], lam=[0, 0.9])),
    ],
)
def test_a_setting_gives_the_same_numbers_alone_or_in_a_sweep(problem, agents):
    swept = rt.run(problem, agents, steps=2000, seeds=3)
    for label in swept.labels:
        alone = rt.run(problem, label, steps=2000, seeds=3)
        assert all(same(swept, alone, label, metric) for metric in alone.metrics)
        assert (swept.diverged[label] == alone.diverged[label]).all()


def test_the_widest_lanes_give_the_same_numbers_too():
    agents = rt.sweep(TD, alpha=rt.powers(1.1, -69, 0))
    swept = rt.run("Baird", agents, steps=3000, seeds=2)
    for label in swept.labels[::23]:
        alone = rt.run("Baird", label, steps=3000, seeds=2)
        assert all(same(swept, alone, label, metric) for metric in alone.metrics)


@pytest.mark.parametrize("drawn", ["features", "reward"])
def test_each_run_is_measured_against_what_it_drew(drawn):
    mdp = as_mdp("Collision")
    shape = np.shape(getattr(mdp, drawn))
    mdp = mdp.drawing(lambda rng: {drawn: rng.random(shape)})
    together = rt.run(mdp, {"": TD(alpha=0.01)}, steps=300, seeds=3)
    for seed in range(3):
        alone = rt.run(mdp.for_seed(seed), {"": TD(alpha=0.01)}, steps=300, seeds=[seed])
        assert all(same(together, alone, "", metric, [seed]) for metric in ("rmsve", "rmspbe"))


def test_an_endless_episode_is_cut_and_reported():
    stuck = QLearning(alpha=0, epsilon=0, initial=np.tile([0, 0, 0, 1], (48, 1)))
    results = rt.run(
        "CliffWalking", {"stuck": stuck}, episodes=2, seeds=3, metrics="length,greedy_value"
    )
    assert (results.curves()["stuck"] == 100_000).all()
    assert "6 endless episodes cut" in str(results.summary())
    assert "3 of 3 never finish" in str(results.summary("greedy_value"))
    with pytest.warns(UserWarning, match="1 episodes were cut"):
        stuck.start("CliffWalking").learn(episodes=1)


def test_exact_metrics():
    q = rt.solve("Howard").q
    frozen = QLearning(alpha=0, epsilon=0, initial=[[1, 0], [1, 0]])
    results = rt.run(
        "Howard",
        {"": frozen},
        steps=10,
        seeds=1,
        metrics="q_error,regret,greedy_value,optimal_action,largest_value",
    )
    found = [results.curves(metric)[""][0, -1] for metric in results.metrics]
    assert found == pytest.approx(
        [np.sqrt(((q - [1, 0]) ** 2).mean()), 10 * (q[0, 1] - q[0, 0]), 100, 0, 1]
    )
    assert results.optima == pytest.approx({"reward": 15, "greedy_value": q[0, 1]})
    slippery = QLearning(alpha=0, initial=rt.solve("FourRooms").q)
    assert rt.run("FourRooms", {"": slippery}, steps=1, seeds=1, metrics="greedy_value").curves()[
        ""
    ].item() == pytest.approx(0.093109, abs=1e-6)


def test_overflow_stops_a_run_and_counts_as_divergence():
    results = rt.run("CliffWalking", {"": QLearning(alpha=50)}, episodes=500, seeds=5)
    assert results.diverged[""].all()
    assert np.isinf(results.curves("weight_norm")[""][:, -1]).all()
    assert results.summary()[0]["final"] == -np.inf


@dataclasses.dataclass
class Dice:
    fails: bool = False

    def act(self, observation):
        return (random.randrange(2) + np.random.randint(2)) % 2

    def update(self, *transition):
        if self.fails:
            raise KeyError("oops")


def test_plain_python_gives_the_same_on_one_core_or_in_processes(monkeypatch):
    before = random.getstate()
    serial = rt.run("Howard", Dice(), steps=500, seeds=120, workers=1)
    assert random.getstate() == before
    batches, run = [], local._Process.run
    monkeypatch.setattr(local, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(local._Process, "run", lambda *a: batches.append(a) or run(*a))
    monkeypatch.setattr(
        local._Workers, "_empty_backlog", _only_helpers(local._Workers._empty_backlog)
    )
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    assert same(
        serial,
        rt.run("Howard", Dice(), steps=500, seeds=120, workers=2),
        "Dice(fails=False)",
        "reward",
    )
    assert batches
    assert len(np.unique(serial.curves()["Dice(fails=False)"].sum(1))) > 50


def _only_helpers(empty_backlog):
    return lambda crew, k, helper: helper and empty_backlog(crew, k, helper)


def test_one_failing_setting_does_not_stop_the_rest():
    with pytest.warns(
        UserWarning, match=r"Dice\(fails=True\) failed: KeyError.*test_running.py, line"
    ):
        results = rt.run(
            "Howard", [rt.sweep(Dice, fails=[True, False]), Sarsa()], steps=10, seeds=3
        )
    assert results.labels == ["Dice(fails=False)", "Sarsa"]
    assert list(results.failures) == ["Dice(fails=True)"]


@pytest.mark.parametrize(
    ("wrap", "cause"),
    [
        (lambda env: gym.wrappers.TransformReward(env, lambda _: np.nan), "reward of nan"),
        (lambda env: gym.wrappers.TransformReward(env, lambda _: None), "step must return"),
        (
            lambda env: gym.wrappers.TransformObservation(
                env, lambda s: s + 99, env.observation_space
            ),
            "is not in Discrete",
        ),
    ],
)
def test_a_faulty_environment_gives_one_message(wrap, cause):
    with pytest.raises(ValueError, match=cause):
        rt.run(wrap(gym.make("FrozenLake-v1")), Sarsa(), steps=10, seeds=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either episodes or steps"),
        ({"steps": 0}, "steps must be a whole number"),
        ({"steps": 10, "seeds": 10**12}, "memory"),
        ({"steps": 10, "seeds": [-1]}, "each seed"),
        ({"steps": 10, "metrics": "retrun"}, "did you mean 'return'"),
        ({"steps": 10, "metrics": "rmsve"}, "needs a fixed target"),
        ({"steps": 10, "shard": "9/8"}, "shard must be"),
        ({"episodes": 10}, "never end"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(options, cause):
    with pytest.raises(ValueError, match=cause):
        rt.run("Howard", Sarsa(), **options)


@pytest.mark.parametrize("agent", ["QLearning(alpha=Decay(by=visit))", "ActorCritic"])
def test_each_seed_of_a_bandit_has_its_own_arms_and_its_own_regret(agent):
    problem = "Bandit(arms=3, spread=4)"
    results = rt.run(problem, {"": agent}, steps=30, seeds=40, metrics="regret,weight_norm")
    for seed in (0, 17, 39):
        env = rt.make_env(problem)
        learner, state, regret = (
            rt.agents.parse(agent)[0].start(env, seed),
            env.reset(seed=seed)[0],
            0,
        )
        means = env.unwrapped.mdp.mean_reward[0]
        for _ in range(30):
            action = learner.act(state)
            learner.update(state, action, env.step(action)[1], state, False)
            regret += means.max() - means[action]
        assert results.curves("regret")[""][seed, -1] == pytest.approx(regret)
        assert results.curves("weight_norm")[""][seed, -1] == pytest.approx(
            np.linalg.norm(learner.weights)
        )
