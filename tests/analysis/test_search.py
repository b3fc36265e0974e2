import json

import numpy as np
import pytest

import rl_triad as rt
from rl_triad.agents import ETD, GTD2, HTD, TD, TDRC, TreeBackupTD, VTrace


@pytest.mark.parametrize("agent", [TD, VTrace, TreeBackupTD, HTD, TDRC])
def test_it_finds_a_small_problem_on_which_runs_diverge(agent):
    found = rt.counterexample(agent())
    assert found.mdp.states <= 3
    assert found.mdp.features.shape[1] == 1
    for numbers in (found.mdp.features, found.mdp.target, found.mdp.behavior):
        np.testing.assert_equal(numbers, numbers.round(2))
    assert all(agent().start(found.mdp, seed).learn(steps=10**6).diverged for seed in range(5))


@pytest.mark.parametrize(
    ("agent", "limits"),
    [(GTD2, {}), (ETD, {}), (TD, {"on_policy": True}), (TD, {"tabular": True}), (TD, {"lam": 1})],
)
def test_it_finds_none_where_a_theorem_says_so(agent, limits, capsys):
    assert rt.counterexample(agent(), tries=150, **limits) is None
    assert "no proof" in capsys.readouterr().err


def test_the_command_writes_a_model_that_the_others_take(cli):
    assert "unstable" in cli("counterexample", "-a", "TD", "--lam", 0.5, "-o", "found.toml")[1]
    report = json.loads(cli("diagnose", "found.toml", "-a", "TD(lam=0.5)", "--json")[1])
    assert report["methods"]["TD(lam=0.5)"]["verdict"] == "diverges"
    assert "among 20 " in cli("counterexample", "-a", "GTD2", "--tries", 20)[1]
