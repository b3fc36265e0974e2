"""Step-size limits and learning curves, against the full operator and against runs."""

import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit

import rl_triad as rt
from rl_triad.agents import ETD, TD, TDC, TDRC, Decay, ProximalGTD2
from rl_triad.mdp import Outcomes


def test_one_state_by_hand():
    """A step multiplies w by 1 − 0.15α or 1 − 0.05α."""
    policies = {"target": (0.75, 0.25), "behavior": (0.5, 0.5)}
    mdp = rt.FiniteMDP.from_arrays(np.ones((1, 2, 1)), np.zeros((1, 2)), gamma=0.9, **policies)
    report = rt.diagnose(mdp, {alpha: TD(alpha=alpha) for alpha in (15, 17, 27)})
    method = report["15"]
    limits = method.max_step_size, method.mean_square_step_size, method.almost_sure_step_size
    assert limits == pytest.approx((20, 16, 80 / 3), rel=1e-5)
    assert [method.verdict for method in report.values()] == ["safe", "bursts", "diverges"]


def test_tdc_on_baird():
    survey, named = rt.diagnose("Baird")["TDC"], rt.diagnose("Baird", TDC)["TDC"]
    assert named.mean_square_step_size == pytest.approx(0.02655, abs=5e-6)
    assert named.max_step_size == pytest.approx(0.417, abs=5e-4)
    error = np.hypot(survey.almost_sure_step_size_error, named.almost_sure_step_size_error)
    assert abs(survey.almost_sure_step_size - named.almost_sure_step_size) < 3 * error < 0.008
    alphas = 0.5 * named.mean_square_step_size, 1.3 * named.almost_sure_step_size
    results = rt.run("Baird", [TDC(alpha=a) for a in alphas], steps=20_000, seeds=20, workers=1)
    assert [flags.mean() for flags in results.diverged.values()] == [0, 1]
    found = rt.predict("Baird", TDC(alpha=0.005), steps=500, points=5)
    assert found.x.tolist() == [100, 200, 300, 400, 500]
    assert found.msve[-1] == pytest.approx(3.5661, abs=1e-4)


def test_a_rule_with_a_trace_gets_estimates_that_its_runs_obey():
    report = rt.diagnose("Baird", {"": TDC(lam=0.1)})
    method = report[""]
    assert method.is_exact
    assert method.mean_square_step_size is None
    assert method.safe_step_size_error > 0
    alphas = method.safe_step_size, 2 * method.almost_sure_step_size
    runs = [TDC(alpha=a, lam=0.1) for a in alphas]
    results = rt.run("Baird", runs, steps=20_000, seeds=20, workers=1)
    assert [flags.mean() for flags in results.diverged.values()] == [0, 1]


def episodic(seed, noise=0.0):
    rng = np.random.default_rng(seed)
    P, R = rng.dirichlet(np.full(4, 0.5), (3, 2)), rng.normal(size=(3, 2, 4))
    state, action, after = np.indices(P.shape)
    outcomes = Outcomes(state, action, after % 3, P, R, after == 3, noise)
    pi, b = rng.dirichlet([4, 4], (2, 3))
    X, start = rng.normal(size=(3, 2)), rng.dirichlet(np.ones(3))
    given = {"features": X, "target": pi, "behavior": b, "gamma": 0.8, "initial": 1}
    return rt.FiniteMDP.from_outcomes(3, 2, outcomes, start=start, **given), P


def step_matrix(name, alpha, x, y, rho):
    """y is the next state's features, discounted."""
    A, C, zero = rho * np.outer(x, x - y), np.outer(x, x), np.zeros((2, 2))
    if name == "TD":
        return np.eye(2) - alpha * A
    if name == "ProximalGTD2":
        G = alpha * np.block([[zero, rho * np.outer(y, x) - C], [A, C]])
        return np.eye(4) - G + G @ G
    return np.eye(4) - alpha * np.block([[A, rho * np.outer(y, x)], [A, C + np.eye(2)]])


@pytest.mark.parametrize("agent", [TD, TDRC, ProximalGTD2])
@pytest.mark.parametrize("seed", range(3))
def test_the_mean_square_limit_is_where_the_full_operator_has_radius_one(agent, seed):
    mdp, P = episodic(seed)
    X, name = mdp.features, agent.__name__

    def radius(alpha):
        size = 4 if agent is TD else 16
        operator = np.zeros((3, size, 3, size))
        for (s, a, after), p in np.ndenumerate(P * mdp.behavior[..., None]):
            y = 0.8 * X[after] if after < 3 else 0 * X[s]
            H = step_matrix(name, alpha, X[s], y, mdp.target[s, a] / mdp.behavior[s, a])
            arrivals = np.eye(3)[after] if after < 3 else mdp.start
            operator[:, :, s] += p * arrivals[:, None, None] * np.kron(H, H)
        return np.abs(np.linalg.eigvals(operator.reshape(3 * size, -1))).max()

    limit = rt.diagnose(mdp, agent)[name].mean_square_step_size
    assert radius(0.5 * limit) < 1
    assert radius(0.9999 * limit) < 1 < radius(1.0001 * limit)


@pytest.mark.parametrize(("alpha", "limit"), [(0.05, None), (Decay(0.1, 0.3), 2)])
def test_a_prediction_is_the_mean_of_many_runs(alpha, limit, tmp_path):
    mdp, _ = episodic(0, noise=2.0)
    problem, agent = TimeLimit(rt.make_env(mdp), limit) if limit else mdp, TDRC(alpha=alpha)
    found = rt.predict(problem, agent, steps=40, points=8)
    results = rt.run(problem, {"": agent}, steps=40, points=8, seeds=20_000, workers=1)
    squares = results.curves("rmsve")[""] ** 2
    assert found.x.tolist() == results.x.tolist()
    assert (np.abs(squares.mean(0) - found.msve) < 4 * squares.std(0) / 20_000**0.5).all()
    ax = results.plot("rmsve", tmp_path / "over.png", predicted=found)
    assert any(np.array_equal(line.get_ydata(), found.msve**0.5) for line in ax.get_lines())


def test_predicted_weights_on_independent_data_are_the_expected_updates():
    mdp = rt.FiniteMDP.from_arrays(np.ones((1, 1, 1)), [[1.0]], gamma=0.5)
    found = rt.predict(mdp, TD(alpha=0.2), steps=3)
    assert found.weights[:, 0] == pytest.approx(2 - 2 * 0.9 ** np.arange(1, 4))
    assert found.to_pandas().msve.tolist() == pytest.approx(4 * 0.81 ** np.arange(1, 4))


@pytest.mark.parametrize(
    ("problem", "agent", "complaint"),
    [
        ("Baird", TD(lam=0.5), "no traces"),
        ("Baird", ETD(), "other memory"),
        ("Baird", TD(optimizer="adam"), "plain steps"),
        ("Collision", TD(), "seed="),
        ("MountainCar", TD(), "finite model"),
        ("RandomMDP(states=500)", TD(), "at most"),
    ],
)
def test_what_cannot_be_predicted_exactly_is_refused(problem, agent, complaint):
    with pytest.raises(ValueError, match=complaint):
        rt.predict(problem, agent, steps=10)


class Hidden(rt.Dynamics):
    """Two states with features 1 and 2, and no model to say so."""

    actions, low, high, ends = 2, (1.0,), (2.0,), False

    def start(self, rng):
        return (1.0,)

    def step(self, state, action, rng):
        return (1.0 + action,), 0.0, False


@pytest.mark.parametrize("lam", [0.0, 0.4])
def test_a_problem_with_no_model_is_estimated(lam):
    given = {"target": (0, 1), "behavior": (0.5, 0.5), "gamma": 0.99, "lam": lam}
    P = np.tile(np.eye(2), (2, 1, 1))
    exact = rt.diagnose(rt.FiniteMDP.from_arrays(P, np.zeros((2, 2))), features=[[1], [2]], **given)
    report = rt.diagnose(rt.kernel(Hidden)(), features=lambda s: [s[0]], samples=5000, **given)
    for name in ("TD", "TDC", "VTrace"):
        method = report[name]
        assert not method.is_exact
        assert (np.abs(method.A - exact[name].A) <= 5 * method.A_error).all()
        assert method.A_error.max() < 0.2
    assert (report["TD"].stable, report["GTD2"].stable) == (False, True)
    assert "estimated from 5,000" in report.verdict


def test_no_step_size_is_called_safe_where_a_trace_has_infinite_variance():
    """On Baird, the trace's second moment grows by 7(γλ)² a step, which is 1 at λ = 0.3818."""
    report = rt.diagnose("Baird", [TDC(alpha=1e-6, lam=lam) for lam in (0.37, 0.39)], samples=5000)
    assert [method.verdict for method in report.values()] == ["safe", "rare bursts"]
