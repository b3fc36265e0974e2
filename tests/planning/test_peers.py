"""Each layout against a solver that uses it. These run with -m slow, if the peer is installed."""

import numpy as np
import pytest
from scipy import sparse

import rl_triad as rt
from rl_triad import FiniteMDP

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.parametrize("seed", range(10)),
]


def arrays(seed):
    """P[s, a, s2] and R[s, a], with as many actions as states for some seeds."""
    rng = np.random.default_rng(seed)
    states, actions = 4 + seed % 3, 4
    return rng.dirichlet([0.5] * states, (states, actions)), rng.normal(size=(states, actions))


def test_quantecon(seed):
    markov = pytest.importorskip("quantecon.markov")
    P, R = arrays(seed)
    R[:, 1:][R[:, 1:] > 0.5] = -np.inf
    pairs = np.nonzero(np.isfinite(R))
    rows = sparse.csr_matrix(P[pairs])
    for ours, theirs in (
        (FiniteMDP.from_arrays(P, R), markov.DiscreteDP(R, P, 0.9)),
        (
            FiniteMDP.from_pairs(rows, R[pairs], *pairs),
            markov.DiscreteDP(R[pairs], rows, 0.9, *pairs),
        ),
    ):
        assert rt.solve(ours, 0.9).v == pytest.approx(theirs.solve().v)
        stages = [stage.v for stage in rt.solve(ours, 0.9, horizon=5).stages]
        assert stages == pytest.approx(markov.backward_induction(theirs, 5)[0][:-1])


def test_the_mdp_toolbox(seed):
    toolbox = pytest.importorskip("mdptoolbox.mdp")
    P, R = arrays(seed)
    P = P.transpose(1, 0, 2)
    by_state = [R[:, 0]] * (len(R) != len(P))  # The toolbox refuses this if there are as many.
    for rewards in (R, *by_state, np.random.default_rng(seed).normal(size=P.shape)):
        theirs = toolbox.PolicyIteration(P, rewards, 0.9)
        theirs.run()
        for transitions in (P, list(map(sparse.csr_matrix, P))):
            ours = FiniteMDP.from_arrays(transitions, rewards, by_action=True)
            assert rt.solve(ours, 0.9).v == pytest.approx(theirs.V)


def test_mdpsolver_on_numbered_rows(seed, tmp_path):
    mdpsolver = pytest.importorskip("mdpsolver")
    P, R = arrays(seed)
    rows = [[*place, float(P[place])] for place in np.ndindex(P.shape)]
    theirs = mdpsolver.model()
    theirs.mdp(discount=0.9, rewards=R.tolist(), tranMatElementwise=rows)
    theirs.solve(tolerance=1e-9, parallel=False)
    lines = [",".join(map(str, [*row, R[row[0], row[1]]])) for row in rows]
    path = tmp_path / "model.csv"
    path.write_text("\n".join(["idstatefrom,idaction,idstateto,probability,reward", *lines]))
    assert rt.solve(path, 0.9).v == pytest.approx(theirs.getValueVector(), abs=1e-6)
