"""One rule gives the same weights on every storage, checked against dense NumPy."""

import itertools

import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import TD, TDC, TDRC, Decay, Sarsa
from rl_triad.approximation import MLP

STATES, FEATURES = 40, 100
MDP = rt.FiniteMDP.from_arrays(np.full((STATES, 2, STATES), 1 / STATES), np.zeros((STATES, 2)))


def stream(steps, rhos=(0, 0.5, 1, 1, 1, 1, 1, 2.5)):
    rng, state = np.random.default_rng(0), 0
    for _ in range(steps):
        after = rng.integers(STATES)
        yield state, rng.normal(), after, rng.random() < 0.004, rng.choice(rhos)
        state = after


def sparse_features(signed):
    rng = np.random.default_rng(1)
    return (rng.random((STATES, FEATURES)) < 0.06) * (
        rng.normal(size=(STATES, FEATURES)) if signed else 1.0
    )


@pytest.mark.parametrize("trace", ["accumulating", "replacing"])
@pytest.mark.parametrize("rhos", [(0, 0.5, 1, 1, 1, 1, 1, 2.5), (1,), (0.7, 1.5)])
def test_lazy_traces_equal_dense_ones(trace, rhos):
    X = sparse_features(signed=trace == "accumulating")
    learner = TD(alpha=0.002, gamma=0.95, lam=0.9, trace=trace, features=X).start(MDP)
    assert type(learner.actor.rule.trace).__name__ == "LazyTrace"
    w, z = np.zeros((2, FEATURES))
    for state, reward, after, ends, rho in stream(3000, rhos):
        learner.update(state, 0, reward, after, ends, False, rho=rho)
        delta = reward + 0.95 * (not ends) * w @ X[after] - w @ X[state]
        z = rho * (
            0.855 * z + X[state]
            if trace == "accumulating"
            else np.maximum(0.855 * z * (1 - X[state]), X[state])
        )
        w, z = w + 0.002 * delta * z, z * (not ends)
    assert learner.weights == pytest.approx(w, abs=1e-9)


def test_lazy_traces_keep_exact_ties():
    learner = Sarsa(alpha=0.3, lam=0.9, gamma=0.97).start(MDP)
    for state in range(20):
        learner.update(state, 0, 0.1 * state + 0.37, state + 1, False, False, next_action=0)
    learner.update(20, 0, 0.0, 21, False, False, next_action=0)  # δ is 0, so nothing may move.
    assert learner.probabilities(20).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("agent", [TDC(), TDRC(beta=30)], ids=str)
def test_listed_traces_and_shrinking_weights_equal_dense_ones(agent):
    X, beta = sparse_features(signed=True), getattr(agent, "beta", 0)
    learner = agent.replace(alpha=0.01, gamma=0.9, lam=0.8, features=X).start(MDP)
    w, h, z = np.zeros((3, FEATURES))
    for state, reward, after, ends, rho in stream(3000):
        learner.update(state, 0, reward, after, ends, False, rho=rho)
        x, onward = X[state], 0.9 * (not ends) * X[after]
        delta, z = reward + w @ (onward - x), rho * (0.72 * z + x)
        w, h = (
            w + 0.01 * (delta * z - 0.2 * (z @ h) * onward),
            h + 0.01 * (delta * z - (h @ x) * x - beta * h),
        )
        z = z * (not ends)
    assert learner.weights == pytest.approx(w, abs=1e-9)
    assert learner.variables["h"] == pytest.approx(h, abs=1e-9)


@pytest.mark.parametrize("lam", [0, 0.8])
def test_steps_that_the_target_never_takes_still_teach_h_and_cut_the_trace(lam):
    X = np.random.default_rng(2).normal(size=(STATES, 27))
    learner = TDC(alpha=0.002, gamma=0.9, lam=lam, features=X, target=[1, 0], behavior=[0.5, 0.5])
    learner, (w, h, z) = learner.start(MDP), np.zeros((3, 27))
    assert type(learner.actor).__name__ == "StrayingActor"
    for state, reward, after, _, rho in stream(300, (0, 2)):
        learner.update(state, int(rho == 0), reward, after, False, False)
        x, onward = X[state], 0.9 * X[after]
        delta, z = reward + w @ (onward - x), rho * (0.9 * lam * z + x)
        w = w + 0.002 * (delta * z - (1 - lam) * (z @ h) * onward)
        h = h + 0.002 * (delta * z - (h @ x) * x)
    assert learner.weights == pytest.approx(w, abs=1e-12)
    assert learner.variables["h"] == pytest.approx(h, abs=1e-12)


def test_a_wide_table_keeps_track_of_its_best_action():
    rng, q = np.random.default_rng(0), np.zeros(6)
    arms = rt.FiniteMDP.from_arrays(np.ones((1, 6, 1)), np.zeros((1, 6)))
    learner = rt.agents.QLearning(alpha=1, gamma=0, epsilon=0).start(arms)
    for action, reward in rng.integers(6, size=(2000, 2)).tolist():
        learner.update(0, action, reward, 0, False, False)
        q[action] = reward
        assert learner.v(0) == q[learner.act(0)] == q.max()


def test_step_sizes_by_visit_give_a_sample_average_however_many_there_are():
    learner, rewards = TD(alpha=Decay(1, 1, by="visit"), gamma=0).start(MDP), range(5000)
    for state, reward in itertools.product((0, 1), rewards):
        learner.update(state, 0, reward, 0, False, False)
    assert learner.weights[:2] == pytest.approx(np.mean(rewards), rel=1e-12)


@pytest.mark.parametrize("optimizer", ["adagrad", "rmsprop", "adam"])
def test_an_optimizer_gets_one_combined_step(optimizer):
    X = np.random.default_rng(2).normal(size=(STATES, 3))
    learner = TDC(alpha=0.01, eta=2, gamma=0.9, features=X, optimizer=optimizer).start(MDP)
    u, mean, square = np.zeros((3, 2, 3))
    for t, (state, reward, after, _, rho) in enumerate(stream(200), 1):
        learner.update(state, 0, reward, after, False, False, rho=rho)
        (w, h), x = u, X[state]
        delta = reward + w @ (0.9 * X[after] - x)
        g = np.array([rho * (delta * x - 0.9 * (h @ x) * X[after]), (rho * delta - h @ x) * x])
        keep = {"adagrad": 1, "rmsprop": 0.99, "adam": 0.999}[optimizer]
        mean, square = 0.9 * mean + 0.1 * g, keep * square + (1 - keep or 1) * g**2
        top, bottom = (
            (mean / (1 - 0.9**t), square / (1 - 0.999**t)) if optimizer == "adam" else (g, square)
        )
        u = u + np.array([[0.01], [0.02]]) * top / (np.sqrt(bottom) + 1e-8)
    assert learner.weights == pytest.approx(u[0], abs=1e-9)


@pytest.mark.parametrize(
    ("by", "expected"), [("visit", [4, 6]), ("step", [3.5, 3]), ("episode", [4, 6])]
)
def test_schedules_count_steps_episodes_or_visits(by, expected):
    learner = TD(alpha=Decay(1, 1, by=by), gamma=0).start(MDP)
    learner.update(0, 0, 2, 1, False, False)
    learner.update(1, 0, 6, 0, True, False)
    learner.update(0, 0, 6.5 if by == "step" else 6, 0, True, False)
    assert learner.weights[:2].tolist() == expected


def forward(weights, x, sizes, activation):
    for k, (rows, columns) in enumerate(itertools.pairwise(sizes)):
        layer, weights = np.split(weights, [(rows + 1) * columns])
        x = np.append(x, 1) @ layer.reshape(rows + 1, columns)
        x = activation(x) if k < len(sizes) - 2 else x
    return x


@pytest.mark.parametrize(
    ("hidden", "name", "activation"),
    [
        ((70, 5), "relu", lambda x: np.maximum(x, 0)),
        ((7,), "tanh", np.tanh),
        ((20, 18), "sigmoid", lambda x: 1 / (1 + np.exp(-x))),
    ],
)
def test_a_networks_gradient_matches_finite_differences(hidden, name, activation):
    agent = rt.agents.QLearning(
        alpha=1, optimizer="sgd", features=MLP(hidden, activation=name, rescale=False)
    )
    size = agent.start("MountainCar").setup.coding.shape
    w = np.random.default_rng(0).normal(0, 0.5, size).astype(np.float32).astype(float)
    learner, x = agent.replace(initial=w).start("MountainCar"), np.array([-0.6, 0.05])

    def q(weights):
        return forward(weights, x, (2, *hidden, 3), activation)

    assert learner.q(x) == pytest.approx(q(w), abs=1e-5)
    learner.update(x, 1, q(w)[1] + 1, x, True, False)
    slopes = [(q(w + step)[1] - q(w - step)[1]) / 2e-6 for step in 1e-6 * np.eye(len(w))]
    assert learner.weights - w == pytest.approx(slopes, abs=1e-4)
