import numpy as np
import pytest

import rl_triad as rt


def verdicts(subject):
    return {finding.case: finding for finding in rt.check(subject) if finding.verdict == "FAIL"}


@pytest.mark.parametrize("name", ["plain_td.py:PlainTD", "compiled_td.py:ClippedTD(lam=0.5)"])
def test_the_samples_pass_the_checks(root, name):
    assert not verdicts(f"{root}/agents/{name}")


def test_the_samples_do_what_td_does(root, tmp_path):
    agents = [
        "TD(alpha=0.01)",
        f"{root}/agents/compiled_td.py:ClippedTD(alpha=0.01, limit=1e99)",
        f"{root}/agents/plain_td.py:PlainTD(alpha=0.01)",
    ]
    results = rt.run("Baird", agents, steps=10_000, seeds=3)
    built_in, compiled, plain = results.curves("rmsve").values()
    assert np.array_equal(built_in, compiled)
    assert np.log(plain[:, -1]).mean() == pytest.approx(np.log(built_in[:, -1]).mean(), abs=2)
    assert all(flags.all() for flags in results.diverged.values())

    (agent,) = rt.agents.parse(agents[1])
    learner = agent.start("Baird").learn(steps=10)
    learner.save(tmp_path / "own.npz")
    assert (
        rt.load_learner(tmp_path / "own.npz", "Baird", type(agent)).weights == learner.weights
    ).all()


@pytest.mark.parametrize(
    ("file", "right", "wrong", "cause"),
    [
        (
            "plain_td.py:PlainTD",
            "0 if terminated else",
            "0 if terminated or truncated else",
            "time limit",
        ),
        ("plain_td.py:PlainTD", "self.weights +=", "self.weights -=", "move toward rewards"),
        ("plain_td.py:PlainTD", "self.alpha * rho", "self.alpha", "target's values"),
        (
            "plain_td.py:PlainTD",
            "= rng, alpha",
            "= np.random.default_rng(), alpha",
            "same run again",
        ),
        (
            "compiled_td.py:ClippedTD(lam=0.9)",
            "t.rho * t.gamma * t.lam",
            "t.rho * t.lam",
            "No credit crosses",
        ),
    ],
)
def test_the_checks_catch_a_planted_fault(root, tmp_path, file, right, wrong, cause):
    source = (root / "agents" / file.split(":")[0]).read_text()
    assert right in source
    (tmp_path / file.split(":")[0]).write_text(source.replace(right, wrong))
    with np.errstate(all="ignore"):
        assert any(cause in case for case in verdicts(f"{tmp_path}/{file}"))


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("self.w.value(t.now, 1)", "IndexError"),
        ("self.w.valeu(t.now)", "no field or method 'valeu'"),
    ],
)
def test_a_mistake_in_a_kernel_points_at_its_line(root, tmp_path, wrong, cause):
    source = (root / "agents/compiled_td.py").read_text()
    line = source[: source.index("self.w.value(t.now)")].count("\n") + 1
    (tmp_path / "mine.py").write_text(source.replace("self.w.value(t.now)", wrong))
    with pytest.raises(ValueError, match=cause) as caught:
        rt.run("Baird", f"{tmp_path}/mine.py:ClippedTD", steps=10, seeds=1)
    assert f"mine.py, line {line}" in str(caught.value)


def test_a_copy_of_a_kernels_file_runs_on_a_warm_cache(python, tmp_path, root):
    source = (root / "agents/compiled_td.py").read_text(encoding="utf-8")
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
        command = "-m", "rl_triad", "run", "Baird", "-a", f"{name}.py:ClippedTD", "--steps", 10
        assert "ClippedTD" in python(*command)
