"""Mean updates that are read from rules, against closed forms in dense NumPy."""

import math
from typing import Any

import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit

import rl_triad as rt
from rl_triad import agents
from rl_triad.agents import PredictionAgent, Rule, Traced

STATES, SIZE = 5, 3


class Dense:
    """An episodic problem in which γ, λ and the interest vary by state."""

    def __init__(self, seed, lam=None):
        rng = np.random.default_rng(seed)
        P = rng.dirichlet(np.ones(STATES + 1), (STATES + 1, 2))
        R, start = rng.normal(size=P.shape), np.append(rng.dirichlet(np.ones(STATES)), 0)
        self.mdp = rt.FiniteMDP.from_arrays(P, R, terminal=[STATES], start=start)
        pi, b = rng.dirichlet([3, 3], (2, STATES + 1))
        X, gamma = rng.normal(size=(STATES + 1, SIZE)), rng.uniform(0.5, 1, STATES + 1)
        lam = rng.random(STATES + 1) if lam is None else np.full(STATES + 1, lam)
        self.given = {"features": X, "target": pi, "behavior": b, "gamma": gamma, "lam": lam}
        self.pi, self.b, self.X, self.gamma, self.lam = (v[:-1] for v in (pi, b, X, gamma, lam))
        self.P, self.R, self.start = P[:-1, :, :-1], (P * R).sum(2)[:-1], start[:-1]
        visits = np.linalg.solve(np.eye(STATES) - self.links(self.b).T, self.start)
        self.d = visits / visits.sum()
        self.C = self.X.T * self.d @ self.X

    def links(self, weights):
        return np.einsum("sa,sat->st", weights, self.P)

    def system(self, counted=None, traced=None, emphasis=None):
        counted, traced = (self.pi if p is None else p for p in (counted, traced))
        K = np.linalg.inv(np.eye(STATES) - self.links(traced) * self.gamma * self.lam)
        left = self.X.T * (self.d if emphasis is None else emphasis) @ K
        differences = (np.diag(counted.sum(1)) - self.links(counted) * self.gamma) @ self.X
        return left @ differences, left @ (counted * self.R).sum(1)

    def with_h(self, w_on_w, h_on_w, h_on_h, eta):
        A, b = self.system()
        G = np.block([[w_on_w * A, h_on_w], [eta * A, eta * h_on_h]])
        return G, np.concatenate([w_on_w * b, eta * b])

    def closed_forms(self):
        A, C, own = self.system()[0], self.C, self.system(self.b, self.b)[0]
        interest = np.arange(1.0, STATES + 2)
        wanted = self.d * interest[:-1]
        passed = self.gamma[:, None] * self.links(self.pi).T
        followon = np.linalg.solve(np.eye(STATES) - passed, wanted)
        return {
            agents.TD(): self.system(),
            agents.GTD2(eta=3): self.with_h(0, -A.T, C, 3),
            agents.ProximalGTD2(eta=2): self.with_h(0, -A.T, C, 2),
            agents.TDC(eta=0.5): self.with_h(1, C - A.T, C, 0.5),
            agents.TDRC(beta=2, eta=3): self.with_h(1, C - A.T, C + 2 * np.eye(SIZE), 3),
            agents.HTD(eta=2): self.with_h(1, (own - A).T, own.T, 2),
            agents.ETD(interest=interest): self.system(
                emphasis=self.lam * wanted + (1 - self.lam) * followon
            ),
            agents.VTrace(rho_bar=1.2, c_bar=0.8): self.system(
                np.minimum(1.2 * self.b, self.pi), np.minimum(0.8 * self.b, self.pi)
            ),
            agents.TreeBackupTD(): self.system(traced=self.b * self.pi),
            Own(): self.system(),
        }


class Own(Traced, PredictionAgent):
    kind: str = "td"

    def rule(self, parts):
        kinds = {"td": OwnTD, "root": RootTD, "each": EntryByEntry, "square": SquaredError}
        kinds["late"] = ScaledBeforeItAdvances
        return kinds[self.kind](parts.weights(), parts.trace())


@rt.kernel
class OwnTD(Rule):
    w: Any
    trace: Any

    def error(self, t):
        return t.reward + t.next_gamma * self.w.value(t.next) - self.w.value(t.now)

    def learn(self, t):
        z = self.trace.advance(t.rho * t.gamma * t.lam, t.rho * self.w.gradient(t.now))
        self.w.step(t.alpha, self.error(t) * z)


@rt.kernel
class RootTD(OwnTD):
    def learn(self, t):
        x = self.w.gradient(t.now)
        self.w.step(t.alpha / x.dot(x), math.sqrt(t.rho) * self.error(t) * x)


@rt.kernel
class EntryByEntry(OwnTD):
    def learn(self, t):
        x = self.w.gradient(t.now)
        self.w.step(t.alpha, t.rho * self.error(t) * (x * abs(x)))


@rt.kernel
class ScaledBeforeItAdvances(OwnTD):
    def learn(self, t):
        direction = self.error(t) * self.trace
        self.trace.advance(t.rho * t.gamma * t.lam, t.rho * self.w.gradient(t.now))
        self.w.step(t.alpha, direction)


@rt.kernel
class SquaredError(OwnTD):
    def learn(self, t):
        self.w.step(t.alpha, self.error(t) * abs(self.error(t)) * self.w.gradient(t.now))


@pytest.mark.parametrize("lam", [0.0, None])
@pytest.mark.parametrize("seed", range(3))
def test_reading_a_rule_gives_its_closed_form(seed, lam):
    problem = Dense(seed, lam)
    for agent, (A, b) in problem.closed_forms().items():
        (method,) = rt.diagnose(problem.mdp, agent, **problem.given).values()
        assert method.is_exact, agent
        np.testing.assert_allclose(method.A, A, atol=1e-12, err_msg=str(agent))
        np.testing.assert_allclose(method.b, b, atol=1e-12, err_msg=str(agent))


def test_a_rule_may_normalise_and_call_functions_of_its_ratio():
    p = Dense(0, lam=0.0)
    method = rt.diagnose(p.mdp, {"": Own(kind="root")}, **p.given)[""]
    A, _ = p.system(np.sqrt(p.pi * p.b), emphasis=p.d / (p.X**2).sum(1))
    assert method.is_exact
    np.testing.assert_allclose(method.A, A, atol=1e-12)


def test_a_rule_that_cannot_be_read_is_estimated_and_says_so():
    p = Dense(0, lam=0.0)
    report = rt.diagnose(p.mdp, {"mine": Own(kind="each")}, **p.given)
    A = (p.X * abs(p.X)).T * p.d @ (p.X - p.links(p.pi) * p.gamma @ p.X)
    method = report["mine"]
    assert not method.is_exact
    assert 0 < method.A_error.max() < 0.02 * np.abs(A).max()
    assert (np.abs(method.A - A) < 5 * method.A_error).all()
    assert "±" in report.verdict


def test_a_vector_follows_the_trace_that_it_is_made_of():
    report = rt.diagnose("Howard", {"late": Own(kind="late"), "TD": agents.TD()}, lam=0.3)
    assert (np.abs(report["late"].A - report["TD"].A) <= 5 * report["late"].A_error).all()


def test_a_rule_that_is_not_linear_is_told_so():
    report = rt.diagnose("Baird", {"<mine>": Own(kind="square"), "TD": agents.TD()})
    assert not report["<mine>"].is_linear
    with pytest.raises(ValueError, match="not linear"):
        _ = report["<mine>"].stable
    assert "not linear" in report.verdict
    assert "&lt;mine&gt;" in report._repr_html_()
    assert report.to_pandas().is_linear.tolist() == [False, True]
    with pytest.raises(ValueError, match="acts on its own values"):
        rt.diagnose("CliffWalking", agents.QLearning())


def test_a_time_limit_cuts_the_traces():
    p, limit = Dense(1), 2
    visits = p.start, p.links(p.b).T @ p.start
    A = p.X.T * sum(visits) @ (differences := p.X - p.links(p.pi) * p.gamma @ p.X)
    A += p.X.T * p.start @ (p.links(p.pi) * p.gamma * p.lam) @ differences
    env = TimeLimit(rt.make_env(p.mdp), limit)
    method = rt.diagnose(env, {"": agents.TD()}, **p.given)[""]
    np.testing.assert_allclose(method.A, A / np.sum(visits), atol=1e-12)


@pytest.mark.parametrize("agent", [agents.ExpectedSarsa, agents.Retrace, agents.Sarsa])
def test_action_values(agent):
    p = Dense(2, lam=0.7)
    pi = p.b if agent is agents.Sarsa else p.pi
    given = p.given | {"gamma": 0.9, "features": "tabular", "target": np.vstack([pi, [0.5, 0.5]])}
    given["behavior"] = np.vstack([p.b, [0.5, 0.5]])

    def between_pairs(weights):
        return np.einsum("sat,tb->satb", p.P, weights).reshape(2 * STATES, -1)

    traced = np.minimum(pi, p.b) if agent is agents.Retrace else pi
    eye, D = np.eye(2 * STATES), np.diag((p.d[:, None] * p.b).ravel())
    A = D @ np.linalg.solve(eye - 0.63 * between_pairs(traced), eye - 0.9 * between_pairs(pi))
    (method,) = rt.diagnose(p.mdp, agent(trace="accumulating"), **given).values()
    assert method.is_exact
    np.testing.assert_allclose(method.A[:-2, :-2], A, atol=1e-12)


def test_settings_fill_those_of_agents_and_none_is_ignored():
    report = rt.diagnose("Baird", {"own": agents.TD(lam=0.1), "open": agents.TD()}, lam=0.95)
    assert (report["own"].stable, report["open"].stable) == (False, True)
    with pytest.raises(ValueError, match="eta would have no effect"):
        rt.diagnose("Baird", agents.TD(), eta=2)


def test_expected_updates_of_ones_own_rule():
    p = Dense(0)
    A, b = p.system()
    w = np.ones(SIZE)
    for _ in range(20):
        w = w + 0.1 * (b - A @ w)
    learner = Own(expected=True, alpha=0.1, initial=1, **p.given).start(p.mdp)
    assert learner.learn(steps=20).weights == pytest.approx(w)


def test_a_subclass_whose_rule_does_nothing_leaves_the_weights_put():
    for parent in (agents.TD, agents.TrueOnlineTD):

        class Idle(parent):
            def rule(self, parts):
                return Nothing(parts.weights())

        learner = Idle(expected=True).start("Baird")
        np.testing.assert_equal(learner.weights, learner.learn(steps=50).weights)
        assert not rt.diagnose("Baird", {"": Idle()})[""].A.any()


@rt.kernel
class Nothing(Rule):
    w: Any

    def learn(self, t):
        pass


def test_expected_updates_refuse_memory_that_they_cannot_follow():
    with pytest.raises(ValueError, match="no other memory"):
        agents.ETD(expected=True).start("Spiral")


def test_labels_name_expected_after_the_trace():
    assert str(agents.TDC(expected=True, eta=2, lam=1)) == "TDC(lam=1, expected=True, eta=2)"


class Chained(PredictionAgent):
    """Three vectors of weights, each of which tracks the one before."""

    keeps_array: bool = False

    def rule(self, parts):
        if self.keeps_array:
            return ArrayRule(parts.weights(), np.zeros(2))
        return ChainedRule(parts.weights(), parts.second_weights(), parts.weights())


@rt.kernel
class ChainedRule(Rule):
    w: Any
    h: Any
    k: Any

    def learn(self, t):
        x, w, h, k = self.w.gradient(t.now), self.w, self.h, self.k
        now = w.value(t.now), h.value(t.now), k.value(t.now)
        w.step(t.alpha, (now[1] - now[0]) * x)
        h.step(2 * t.alpha, (now[2] - now[1]) * x)
        k.step(t.alpha, (t.reward - now[2]) * x)


@rt.kernel
class ArrayRule(Rule):
    w: Any
    own: Any

    def learn(self, t):
        own = self.own
        self.w.step(t.alpha, (own[0] - self.w.value(t.now)) * self.w.gradient(t.now))
        own[0] += 2 * t.alpha * (own[1] - own[0])
        own[1] += t.alpha * (t.reward - own[1])


def test_weights_are_found_wherever_a_rule_keeps_them():
    mdp = rt.FiniteMDP.from_arrays(np.ones((1, 1, 1)), [[5.0]])
    A, b = np.array([[1, -1, 0], [0, 2, -2], [0, 0, 1]]), np.array([0, 0, 5])
    for method in rt.diagnose(mdp, [Chained(), Chained(keeps_array=True)]).values():
        np.testing.assert_allclose(method.A, A, atol=1e-3)
        assert method.fixed_point == pytest.approx([5], abs=1e-2)
    u = np.array([3.0, 0, 3])
    for _ in range(10):
        u += 0.1 * (b - A @ u)
    learner = Chained(alpha=0.1, initial=3, expected=True).start(mdp)
    assert learner.learn(steps=10).weights == pytest.approx(u[:1])
