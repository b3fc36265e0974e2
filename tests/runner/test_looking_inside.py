"""Metrics of one's own, evaluations, and learners that are kept and carried on."""

import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import QLearning, Sarsa
from rl_triad.learning.training import Training
from rl_triad.runner import resources, stepwise


def start_value(learner):
    return learner.v(36)


class Plain:
    def __init__(self, env, rng):
        self.rng, self.env, self.weights = rng, env, np.zeros((env.observation_space.n, 4))

    def q(self, state):
        return self.weights[state]

    def v(self, state):
        return self.q(state).max()

    def act(self, state):
        return (
            self.env.action_space.sample()
            if np.random.rand() < 0.1 * self.rng.random()
            else self.q(state).argmax()
        )

    def update(self, state, action, reward, after, terminated, truncated):
        self.weights[state, action] = reward + (not terminated) * self.v(after)


def scaled():
    return gym.wrappers.TransformReward(
        gym.make("rl_triad/CliffWalking-v0", slip=0.1), lambda r: r / 4
    )


KINDS = {
    "compiled": lambda: ("CliffWalking(slip=0.1)", Sarsa(lam=0.5)),
    "wrapped": lambda: (scaled(), Sarsa(lam=0.5)),
    "plain": lambda: ("CliffWalking(slip=0.1)", Plain),
}
EACH_KIND = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


def test_a_function_is_read_at_each_checkpoint_stored_and_drawn(tmp_path):
    lowest = rt.Metric(
        lambda learner: learner.weights.min(), "lowest", title="Least", higher_is_better=False
    )
    rt.run(
        "CliffWalking",
        Sarsa(),
        steps=600,
        points=3,
        seeds=2,
        metrics=[start_value, lowest],
        out=tmp_path,
    )
    learner = Sarsa().start("CliffWalking", seed=1)
    results = rt.load(tmp_path)
    assert results.curves()["Sarsa"][1].tolist() == [
        learner.learn(steps=200).v(36) for _ in range(3)
    ]
    assert results.curves("lowest")["Sarsa"][1, -1] == learner.weights.min()
    assert not results.about("lowest").higher_is_better
    assert results.plot("lowest", tmp_path / "lowest.png").get_ylabel() == "Least"


def test_a_metric_from_a_file_on_the_command_line(cli, tmp_path):
    (tmp_path / "m.py").write_text("def seven(learner): return 7")
    status, out, _ = cli(
        "run",
        "CliffWalking",
        "-a",
        "Sarsa",
        "--steps",
        9,
        "--seeds",
        2,
        "--metrics",
        "m.py:seven,evaluation(episodes=1, steps=3)",
    )
    assert (status, "seven" in out, " 7 " in out) == (0, True, True)


@EACH_KIND
def test_an_evaluation_leaves_the_run_as_it_was(kind):
    options = {"steps": 1500, "points": 5, "seeds": 2}
    alone = rt.run(*kind(), metrics=["reward", "weight_norm"], **options)
    watched = rt.run(
        *kind(), metrics=["reward", "weight_norm", rt.Evaluation(2, steps=50)], **options
    )
    for metric in alone.metrics:
        np.testing.assert_equal(watched.curves(metric), alone.curves(metric))


def test_an_evaluation_is_the_greedy_policys_return():
    metrics = [rt.Evaluation(episodes=2000, steps=300), "greedy_value"]
    results = rt.run(
        "CliffWalking(slip=0.1)", QLearning(), episodes=2000, points=1, seeds=3, metrics=metrics
    )
    sampled, exact = (results.curves(name)["QLearning"] for name in ("evaluation", "greedy_value"))
    assert sampled == pytest.approx(exact, rel=0.15)  # A return's s.d. is at most its mean's size.
    by_python = rt.run(
        "CliffWalking", Plain, episodes=200, points=1, seeds=1, metrics=rt.Evaluation(1)
    )
    assert by_python.curves()["Plain"].tolist() == [[-13]]


def test_the_raw_return_under_a_wrapper_that_scales_rewards():
    results = rt.run(scaled(), Sarsa(), steps=3000, points=7, seeds=2)
    np.testing.assert_allclose(
        results.curves("raw_return")["Sarsa"], 4 * results.curves("return")["Sarsa"]
    )
    metrics = [rt.Evaluation(1, 20), rt.Evaluation(1, 20, raw=True, name="raw")]
    results = rt.run(scaled(), Sarsa(), steps=100, points=2, seeds=1, metrics=metrics)
    assert (results.curves("raw")["Sarsa"] == 4 * results.curves("evaluation")["Sarsa"]).all()


def test_kept_learners_are_those_of_the_runs(tmp_path):
    by_hand = Sarsa().start("CliffWalking", seed=2).learn(episodes=20)
    options = {"episodes": 20, "seeds": 3}
    with pytest.raises(ValueError, match="keep="):
        rt.run("CliffWalking", Sarsa(), out=tmp_path, **options).learner("Sarsa", 2)
    in_memory = rt.run("CliffWalking", Sarsa(), keep="learners", **options)
    rt.run("CliffWalking", Sarsa(), keep="learners", out=tmp_path, **options)
    for results in (in_memory, rt.load(tmp_path)):
        assert (results.learner("Sarsa", 2).weights == by_hand.weights).all()
    np.testing.assert_equal(in_memory.curves(), rt.run("CliffWalking", Sarsa(), **options).curves())


def test_a_pickled_learner_in_a_folder_is_opened_only_when_its_class_is_given(tmp_path):
    weights = (
        rt.run("CliffWalking", Plain, steps=50, seeds=1, keep="learners", out=tmp_path)
        .learner()
        .weights
    )
    with pytest.raises(ValueError, match="if you trust this folder"):
        rt.load(tmp_path).learner()
    assert (rt.load(tmp_path).learner(agent=Plain).weights == weights).all()


def same_runs(first, second):
    for metric in first.metrics:
        np.testing.assert_allclose(
            *(list(r.curves(metric).values()) for r in (first, second)), 1e-12
        )
    assert (first.learner(seed=1).weights == second.learner(seed=1).weights).all()


def options(kind, **others):
    exact = ["regret", "optimal_action"] * isinstance(kind()[0], str)
    metrics = ["return", "raw_return", "reward", start_value, rt.Evaluation(1, 20), *exact]
    return {"points": 10, "seeds": 2, "metrics": metrics, "keep": "learners", "workers": 1} | others


@pytest.fixture
def first_steps(monkeypatch):
    """How many steps each run had behind it as it began, but for the trials of a resumed study."""
    found, advance = [], Training.advance

    def noting(self, unit, marks):
        found.extend([self.run.steps] * (marks[-1] == 3000))
        return advance(self, unit, marks)

    monkeypatch.setattr(Training, "advance", noting)
    return found


@EACH_KIND
def test_a_longer_budget_carries_on_with_the_numbers_of_an_unbroken_run(
    kind, tmp_path, first_steps
):
    rt.run(*kind(), steps=1000, out=tmp_path, **options(kind))
    longer = rt.run(*kind(), steps=3000, out=tmp_path, **options(kind))
    assert first_steps == [1000, 1000]
    same_runs(longer, rt.run(*kind(), steps=3000, **options(kind)))


@EACH_KIND
def test_a_stopped_run_goes_on_from_where_it_was_saved(kind, tmp_path, monkeypatch, first_steps):
    def save_and_stop(self, training, inputs):
        save(self, training, inputs)
        if training.run.steps > 1000:
            raise RuntimeError("killed")

    save = stepwise.Stepwise._save
    with monkeypatch.context() as patch:
        patch.setattr(stepwise, "SAVE_SECONDS", -1)
        patch.setattr(stepwise, "SAVE_SPACING", -1)
        patch.setattr(stepwise.Stepwise, "_save", save_and_stop)
        with pytest.raises(ValueError, match="killed"):
            rt.run(*kind(), steps=3000, out=tmp_path, **options(kind))
    resumed = rt.run(*kind(), steps=3000, out=tmp_path, **options(kind))
    assert (first_steps[0], 1000 < first_steps[-2] <= 1200, first_steps[-1]) == (0, True, 0)
    assert not list(tmp_path.rglob("*unfinished*"))
    same_runs(resumed, rt.run(*kind(), steps=3000, **options(kind)))


def test_checkpoints_that_do_not_fit_start_again_and_say_so(tmp_path):
    kind = KINDS["compiled"]
    rt.run(*kind(), steps=1000, out=tmp_path, **options(kind))
    with pytest.warns(RuntimeWarning, match="start again"):
        longer = rt.run(*kind(), steps=1500, out=tmp_path, **options(kind))
    same_runs(longer, rt.run(*kind(), steps=1500, **options(kind)))


def test_memory_is_what_the_container_or_batch_job_allows(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/memory.max").write_text("5000000\n")
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    assert resources.memory(tmp_path, tmp_path / "own") == 5_000_000
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    with pytest.raises(ValueError, match="memory"):
        rt.run("Howard", "Sarsa", steps=1000, seeds=1000)
