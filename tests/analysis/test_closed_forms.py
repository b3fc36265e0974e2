"""`diagnose` against dense linear algebra, written again."""

import numpy as np
import pytest

import rl_triad as rt

STATES, ACTIONS, GAMMA = 6, 2, 0.9


def random_model(rng):
    P, R = rng.dirichlet(np.ones(STATES), (STATES, ACTIONS)), rng.normal(size=(STATES, ACTIONS))
    return P, R, rt.FiniteMDP.from_arrays(P, R, gamma=GAMMA)


def stationary(chain):
    return np.linalg.matrix_power(chain, 1000)[0]


def test_retrace_passes_its_trace_along_by_the_lesser_of_the_two_policies():
    rng, lam = np.random.default_rng(0), 0.8
    P, R, mdp = random_model(rng)
    target, behavior = rng.dirichlet([2, 2], (2, STATES))

    def between_pairs(weights):
        return np.einsum("sat,tb->satb", P, weights).reshape(R.size, R.size)

    eye, D = np.eye(R.size), np.diag(stationary(between_pairs(behavior)))
    traced = D @ np.linalg.inv(eye - GAMMA * lam * between_pairs(np.minimum(target, behavior)))
    found = rt.diagnose(mdp, values="q", lam=lam, target=target, behavior=behavior)["VTrace"]
    np.testing.assert_allclose(found.A, traced @ (eye - GAMMA * between_pairs(target)), atol=1e-12)
    np.testing.assert_allclose(found.b, traced @ R.ravel(), atol=1e-12)


@pytest.mark.parametrize("redundant", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_the_errors_do_not_depend_on_the_sizes_of_the_features(seed, redundant):
    rng = np.random.default_rng(seed)
    P, R, mdp = random_model(rng)
    chain, r, X = P.mean(1), R.mean(1), rng.normal(size=(STATES, 4))
    d, v = stationary(chain), np.linalg.solve(np.eye(STATES) - GAMMA * chain, r)
    best = np.linalg.solve(X.T * d @ X, X.T * d @ v)
    td = np.linalg.solve(X.T * d @ (X - GAMMA * chain @ X), X.T * d @ r)
    least, at_rest = (np.sqrt(d @ (X @ w - v) ** 2) for w in (best, td))

    given = np.column_stack([X, X[:, 0] + X[:, 1]]) if redundant else X
    features = given * np.logspace(-5, 4, given.shape[1])
    report = rt.diagnose(mdp, features=features, behavior=(0.5, 0.5))
    assert report["TD"].stable
    assert report["TD"].best_error == pytest.approx(least)
    assert report["GradientMonteCarlo"].error == pytest.approx(least)
    assert [report[name].error for name in ("TD", "TDC")] == pytest.approx([at_rest] * 2)
