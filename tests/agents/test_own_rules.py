"""Users' own rules, optimizers, features and policies, each against plain NumPy."""

import math
from typing import Any

import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import (
    TD,
    ExponentialDecay,
    LinearDecay,
    NStepTD,
    PredictionAgent,
    Rule,
    Traced,
    parse,
)
from rl_triad.approximation import (
    IDBD,
    MLP,
    Adam,
    Autostep,
    DenseCoder,
    Features,
    Fourier,
    ObGD,
    Raw,
    Tiles,
)
from rl_triad.problems import as_problem
from rl_triad.rules.builder import build
from rl_triad.rules.setup import Setup
from rl_triad.runner import execution, fused

STATES, GAMMA, ALPHA = 6, 0.9, 0.02
_rng = np.random.default_rng(0)
PI, B = _rng.dirichlet([5, 5], (2, STATES))
FEW, MANY = (
    _rng.normal(size=(STATES, 4)),
    _rng.normal(size=(STATES, 99)) * (_rng.random((STATES, 99)) < 0.1),
)
MDP = rt.FiniteMDP.from_arrays(
    np.full((STATES, 2, STATES), 1 / STATES),
    np.ones((STATES, 2)),
    gamma=GAMMA,
    target=PI,
    behavior=B,
)
_path = _rng.integers(STATES, size=301)
STEPS = [
    (_path[t], _rng.integers(2), _rng.normal(), _path[t + 1], t % 40 == 39) for t in range(300)
]
EACH_SIZE = pytest.mark.parametrize("X", [FEW, MANY], ids=["dense", "sparse"])


def taught(agent, X, **settings):
    learner = agent.replace(features=X, **{"alpha": ALPHA} | settings).start(MDP)
    for step in STEPS:
        learner.update(*step)
    return learner


def transitions(X):
    """(x, reward, γ′x′, ρ, the γ that decays traces, state, action)"""
    gamma = 0
    for s, a, reward, after, ended in STEPS:
        yield X[s], reward, GAMMA * (not ended) * X[after], PI[s, a] / B[s, a], gamma, s, a
        gamma = GAMMA * (not ended)


def close(expected):
    return pytest.approx(expected, rel=0, abs=1e-10)


@EACH_SIZE
def test_abtd(root, X):
    zeta, larger = 0.7, np.maximum(PI, B)
    xi = 2 * zeta / larger.max() + (2 * zeta - 1) * (1 / larger.min() - 2 / larger.max())
    w, z, kept = np.zeros(X.shape[1]), 0, 0
    for x, reward, onward, rho, gamma, s, a in transitions(X):
        z = gamma * kept * z + x
        w = w + ALPHA * rho * (reward + w @ (onward - x)) * z
        kept = min(xi, 1 / larger[s, a]) * PI[s, a]
    learner = taught(*parse(f"{root}/agents/abtd.py:ABTD(zeta={zeta})"), X)
    assert learner.weights == close(w)
    assert learner.variables["trace"] == close(z)


def test_td_with_a_target_network(root):
    w = target = np.ones(4)
    for t, (x, reward, onward, rho, *_) in enumerate(transitions(FEW), 1):
        w = w + ALPHA * rho * (reward + target @ onward - w @ x) * x
        target = w if t % 7 == 0 else target
    learner = taught(*parse(f"{root}/agents/target_td.py:TargetTD(period=7)"), FEW, initial=1)
    assert (learner.weights, learner.variables["target"]) == (close(w), close(target))


def test_the_copy_of_a_network_starts_as_that_network(root):
    (agent,) = parse(f"{root}/agents/target_td.py:TargetTD(features=MLP(3))")
    learner = agent.start(MDP, seed=3)
    assert learner.weights.any()
    assert (learner.variables["target"] == learner.weights).all()


def bounded(weights, alpha, direction):
    weights.step(alpha / max(1.0, alpha * 2.0 * direction.unscaled().norm(1)), direction)


@pytest.mark.parametrize("kind", ["sample", "function", "ObGD"])
def test_optimizers_that_bound_a_step_by_the_traces_norm(root, kind):
    w, z = np.zeros(99), 0
    for x, reward, onward, rho, gamma, *_ in transitions(MANY):
        z, delta = rho * (gamma * 0.8 * z + x), reward + w @ (onward - x)
        size = max(1, abs(delta)) if kind == "ObGD" else 1
        w = w + 0.5 * delta * z / max(1, 0.5 * 2 * size * np.abs(z).sum())
    optimizer = {"sample": f"{root}/agents/bounded.py:Bounded", "function": bounded, "ObGD": ObGD()}
    (agent,) = rt.sweep(TD, lam=0.8, optimizer=optimizer[kind])
    assert taught(agent, MANY, alpha=0.5).weights == close(w)


def test_adams_constants():
    w = m = v = np.zeros(4)
    for t, (x, reward, onward, rho, *_) in enumerate(transitions(FEW), 1):
        g = rho * (reward + w @ (onward - x)) * x
        m, v = 0.5 * m + 0.5 * g, 0.8 * v + 0.2 * g * g
        w = w + ALPHA * m / (1 - 0.5**t) / (np.sqrt(v / (1 - 0.8**t)) + 0.1)
    assert taught(TD(optimizer=Adam(beta1=0.5, beta2=0.8, epsilon=0.1)), FEW).weights == close(w)


def test_idbd():
    w, h, beta = np.zeros(4), np.zeros(4), np.full(4, np.log(ALPHA))
    for x, reward, onward, *_ in transitions(FEW):
        delta = reward + w @ (onward - x)
        beta = beta + 0.3 * delta * x * h
        w = w + np.exp(beta) * delta * x
        h = h * np.maximum(0, 1 - np.exp(beta) * x * x) + np.exp(beta) * delta * x
    assert taught(TD(optimizer=IDBD(theta=0.3), target=B), FEW).weights == close(w)


def test_autostep():
    w, h, v, alpha = np.zeros(4), np.zeros(4), np.zeros(4), np.full(4, 0.4)
    for x, reward, onward, *_ in transitions(FEW):
        delta = reward + w @ (onward - x)
        v = np.maximum(abs(delta * x * h), v + alpha * x * x / 50 * (abs(delta * x * h) - v))
        alpha = alpha * np.exp(0.1 * delta * x * h / np.where(v, v, 1))
        alpha = alpha / max(1, alpha @ (x * x))
        w, h = w + alpha * delta * x, h * (1 - alpha * x * x) + alpha * delta * x
    agent = TD(optimizer=Autostep(mu=0.1, tau=50), target=B)
    assert taught(agent, FEW, alpha=0.4).weights == close(w)


class Arithmetic(PredictionAgent):
    def rule(self, parts):
        return ArithmeticRule(parts.weights(), parts.vector(initial=1.0), np.zeros(5))


@rt.kernel
class ArithmeticRule(Rule):
    w: Any
    v: Any
    seen: np.ndarray

    def learn(self, t):
        w, x, after = self.w, self.w.gradient(t.now), self.w.gradient(t.next)
        self.v.assign(0.9 * self.v + 0.1 * x * x + abs(after) ** 2 / 7)
        self.seen[0], self.seen[1] = x.dot(after), (x - after).norm()
        self.seen[2], self.seen[3] = (x - after).norm(1), (-x).norm(math.inf)
        self.seen[4] = (1 - self.v).sum()
        scaled = x / (self.v.map(math.sqrt) + 0.5) / (1 + x.dot(x))
        w.step(t.alpha, (t.reward - w.value(t.now)) * scaled - 0.1 * w.vector())


@EACH_SIZE
def test_arithmetic_by_weight(X):
    w, v = np.zeros(X.shape[1]), 1.0
    for s, _, reward, s2, _ in STEPS:
        x, after = X[s], X[s2]
        v = 0.9 * v + 0.1 * x * x + after**2 / 7
        w = w + ALPHA * ((reward - w @ x) * x / (np.sqrt(v) + 0.5) / (1 + x @ x) - 0.1 * w)
    learner, norm = taught(Arithmetic(), X), np.linalg.norm
    assert (learner.weights, learner.variables["v"]) == (close(w), close(v))
    seen = [x @ after, norm(x - after), norm(x - after, 1), abs(x).max(), (1 - v).sum()]
    assert learner.variables["seen"] == close(seen)


@pytest.mark.slow
def test_arithmetic_on_a_networks_gradients():
    learner = Arithmetic(features=MLP(3, activation="tanh"), alpha=0).start(MDP)
    start, slopes = learner.weights, []
    for shift in 0.01 * np.eye(len(start)):
        ends = [
            TD(features=learner.agent.features, initial=start + k * shift).start(MDP)
            for k in (1, -1)
        ]
        slopes.append([(ends[0].v(s) - ends[1].v(s)) / 0.02 for s in (1, 2)])
    learner.update(1, 0, 0.0, 2, False)
    x, after = np.transpose(slopes)
    assert learner.variables["seen"][:2] == pytest.approx(
        [x @ after, np.linalg.norm(x - after)], abs=1e-3
    )


class Crossed(Traced, PredictionAgent):
    def rule(self, parts):
        return CrossedRule(*parts.traced_weights(), parts.second_weights())


@rt.kernel
class CrossedRule(Rule):
    w: Any
    trace: Any
    h: Any

    def learn(self, t):
        z = self.trace.advance(0.5, self.w.gradient(t.now))
        self.h.step(t.alpha, z)
        self.w.step(t.alpha, t.reward * z)


def test_a_lazy_trace_keeps_its_own_decay_and_steps_the_weights_that_are_named():
    w = h = z = 0
    for x, reward, *_ in transitions(MANY):
        z = 0.5 * z + x
        w, h = w + ALPHA * reward * z, h + ALPHA * z
    learner = taught(Crossed(), MANY)
    assert (learner.weights, learner.variables["h"]) == (close(w), close(h))


def test_expected_updates_are_of_a_subclasss_own_rule():
    @rt.kernel
    class Idle(Rule):
        w: Any

        def learn(self, t):
            pass

    class Lazy(TD):
        def rule(self, parts):
            return Idle(parts.weights())

    learner = Lazy(expected=True).start("Baird").learn(steps=100)
    assert learner.weights.tolist() == [1, 1, 1, 1, 1, 1, 10, 1]


def test_a_rule_gives_the_same_weights_in_python():
    agent = NStepTD(n=3, features=FEW, alpha=ALPHA)
    actor, allowed = build(Setup(agent, as_problem(MDP))).actor, np.ones(2, bool)
    for s, a, reward, after, ended in STEPS:
        now, then = actor.look(s, allowed, False), actor.look(after, allowed, False)
        actor.learn(now, a, reward, then, ended, False)
    assert actor.values.snapshot() == close(taught(agent, FEW).weights)


class Branching(PredictionAgent):
    def rule(self, parts):
        return BranchingRule(parts.weights())


@rt.kernel
class BranchingRule(Rule):
    w: Any

    def learn(self, t):
        delta = t.reward + t.next_gamma * self.w.value(t.next) - self.w.value(t.now)
        if delta > 0:
            self.w.step(t.alpha, delta * self.w.gradient(t.now))


@pytest.mark.parametrize(
    ("text", "has_lanes"),
    [
        ("compiled_td.py:ClippedTD(alpha=[0.01, 0.1], lam=0.5, limit=[0.1, 0.3])", True),
        ("abtd.py:ABTD(zeta=[0.2, 0.9], alpha=[0.01, 0.1])", True),
        ("", False),
    ],
)
def test_a_users_sweep_gets_lanes_if_its_rule_allows_and_the_same_numbers(
    root, text, has_lanes, monkeypatch
):
    agents = parse(f"{root}/agents/{text}") if text else rt.sweep(Branching, alpha=[0.01, 0.1])
    lanes, run = [], fused.Fused.run
    monkeypatch.setattr(
        execution.Fused, "run", lambda self, *a: lanes.append(self.lanes) or run(self, *a)
    )
    options = {"steps": 300, "seeds": 3, "metrics": "rmsve"}
    together = rt.run("Collision", agents, **options).curves()
    assert set(lanes) == {8 if has_lanes else 1}
    for agent, curves in zip(agents, together.values(), strict=True):
        assert (rt.run("Collision", {"": agent}, **options).curves()[""] == curves).all()


def test_functions_of_a_discrete_state_are_the_matrices_that_they_give():
    X, pi = np.column_stack([np.ones(5), np.arange(5)]), np.eye(2)[[0, 1, 0, 1, 0]]
    functions = TD(features=lambda state: [1.0, state], target=lambda state: state % 2)
    first, second = (
        a.start("RandomWalk").learn(steps=500) for a in (functions, TD(features=X, target=pi))
    )
    assert (first.weights == second.weights).all()


def test_two_functions_of_one_name_are_two_settings():
    agents = [TD(features=lambda s, k=k: [1.0, s**k]) for k in (1, 2)]
    first, second = rt.run("RandomWalk", agents, steps=100, seeds=1).curves().values()
    assert (first != second).any()


def test_functions_of_a_box_compiled_or_not():
    names = {"bias": 1.0}  # numba takes no dictionary, so this one is called back.
    kinds = Raw(), lambda s: [s[0], s[1], 1.0], lambda s: [*s, names["bias"]]
    policies = {
        "behavior": lambda s: [0.2, 0.0, 0.8] if s[1] >= 0 else [0.8, 0.0, 0.2],
        "target": lambda s: 2 * (s[1] >= 0),
    }
    env, w = rt.make_env("MountainCar"), np.zeros(3)
    learners = [TD(features=kind, alpha=0.01, **policies).start(env) for kind in kinds]
    assert [type(getattr(k.actor.coder, "function", None)).__name__ for k in learners[1:]] == [
        "CompiledFunction",
        "CalledBack",
    ]
    state, _ = env.reset(seed=0)
    for _ in range(100):
        action = learners[0].act(state)
        after, reward, *_ = env.step(action)
        x, rho = np.append(state, 1), (action == 2 * (state[1] >= 0)) / 0.8
        w += 0.01 * rho * (reward + w @ (np.append(after, 1) - x)) * x
        for learner in learners:
            learner.update(state, action, reward, after, False)
        state = after
    assert [learner.weights for learner in learners] == [close(w)] * 3


def test_a_basis_on_ordered_states():
    X = np.cos(np.pi * np.outer(np.arange(19) / 18, np.arange(4)))
    first, second = (
        TD(features=f, alpha=0.01).start("RandomWalk(states=19)").learn(steps=900)
        for f in (Fourier(3), X)
    )
    assert first.weights == close(second.weights)


def test_tiles_by_dimension():
    learner = TD(alpha=1, gamma=0, features=Tiles(1, (2, 4), low=0, high=1)).start("MountainCar")
    learner.update([0.1, 0.3], 0, 1.0, [0.1, 0.3], False)
    assert [learner.v(p) for p in ([0.49, 0.26], [0.51, 0.3], [0.1, 0.24], [0.1, 0.51])] == [
        1,
        0,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("schedule", "sizes"),
    [
        (ExponentialDecay(0.8, 0.5, floor=0.15), [0.8, 0.4, 0.2, 0.15]),
        (LinearDecay(0.5, 0.1, 2), [0.5, 0.3, 0.1, 0.1]),
        (LinearDecay(0.5, 0.1, 2, by="visit"), [0.5, 0.3, 0.1, 0.1]),
    ],
    ids=str,
)
def test_schedules(schedule, sizes):
    learner = TD(alpha=schedule, target=B).start(MDP)
    for _ in sizes:
        learner.update(0, 0, 1.0, 0, True)
    assert learner.v(0) == pytest.approx(1 - np.prod(1 - np.array(sizes)))


@pytest.mark.parametrize(
    ("decay", "is_kept"),
    [
        ("t.rho * t.gamma * t.lam", False),
        ("t.gamma * (t.lam + 0.5)", True),
        ("t.gamma * t.lam if t.first else 0.5", True),
        ("t.lam * self.trace.at(0)", True),
    ],
)
def test_a_trace_is_dropped_only_where_lambda_0_empties_it(root, tmp_path, decay, is_kept):
    source = (root / "agents/compiled_td.py").read_text(encoding="utf-8")
    (tmp_path / "a.py").write_text(
        source.replace("t.rho * t.gamma * t.lam", decay), encoding="utf-8"
    )
    (agent,) = parse(f"{tmp_path}/a.py:ClippedTD")
    assert agent.start("Baird").actor.rule.trace.remembers == is_kept


class Moves(PredictionAgent):
    later: int = 2

    def rule(self, parts):
        return MovesRule(parts.weights(), parts.vector(3.0), self.later)


@rt.kernel
class MovesRule(Rule):
    w: Any
    moved: Any
    later: int

    def learn(self, t):
        old = self.w.vector()
        for _ in range(self.later):
            self.w.step(1.0, self.w.gradient(t.now) + 0 * self.w.vector())
        self.moved.assign(self.moved * 2 ** (self.w.vector() - old))


def test_a_copy_of_the_weights_outlasts_later_ones_or_says_that_it_has_not():
    learner = Moves(features=FEW).start(MDP)
    learner.update(1, 0, 0.0, 2, False)
    assert learner.variables["moved"] == close(3 * 4 ** FEW[1])
    with pytest.raises(ValueError, match="last 4 copies"):
        Moves(later=3, features=FEW).start(MDP).update(1, 0, 0.0, 2, False)


class Own(Features):
    def coding(self, observations, actions):
        return OwnCoder.coding(STATES, actions)


@rt.kernel
class OwnCoder(DenseCoder):
    def write(self, observation, features):
        features[observation] = 1.0


def test_an_encoder_writes_on_zeros():
    assert taught(TD(), Own()).weights == close(taught(TD(), np.eye(STATES)).weights)


@pytest.mark.parametrize("problem", ["CliffWalking", "MountainCar"])
def test_a_function_that_draws_random_numbers_is_refused(problem):
    with pytest.raises(ValueError, match="must not draw random numbers; have it give"):
        TD(behavior=lambda s: int(np.random.rand() < 1e-9)).start(problem)
