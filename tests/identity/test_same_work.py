"""An edit that can change a run's numbers reruns it, and nothing else does."""

import shutil
import sys

import gymnasium as gym
import numpy as np
import pytest

import rl_triad as rt
from rl_triad.identity import reach
from rl_triad.runner import local

AGENT = """
{head}
class A:
    def __init__(self, env, rng):
        {init}
    def act(self, s):
        return {act}
    def update(self, *transition):
        {update}
"""


def agent(head="", init="pass", act="0", update="pass"):
    return AGENT.format(head=head, init=init, act=act, update=update)


def write(folder, files, k=0):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("@K@", str(k)))


def stored(folder):
    return sum(len(np.load(path)["seeds"]) for path in folder.glob("chunks/*.npz"))


# Each step pays the number of its action.
PAID = rt.FiniteMDP.from_arrays([[[1], [1]]], [[0, 1]])


def last_reward(agent, out=None, **options):
    results = rt.run(PAID, agent, steps=40, points=4, seeds=2, out=out, **options)
    return next(iter(results.curves("reward").values()))[:, -1].mean()


LATE = "self.t = getattr(self, 't', 0) + 1; self.k = self.t > 25 and int(open('c.txt').read())"
EDITS = {
    "body": {"a.py": agent(act="@K@")},
    "global": {"a.py": agent("X = @K@", act="X")},
    "helper": {"a.py": agent("import h", act="h.f()"), "h.py": "def f(): return @K@"},
    "package": {"a.py": agent("import p.h", act="p.h.X"), "p/__init__.py": "", "p/h.py": "X = @K@"},
    "closure": {"a.py": agent("def make(k): return lambda: k\nf = make(@K@)", act="f()")},
    "cached": {"a.py": agent("import functools\n@functools.cache\ndef f(): return @K@", act="f()")},
    "metaclass": {"a.py": agent("class M(type): X = @K@\nclass H(metaclass=M): pass", act="H.X")},
    "looked up by name": {"a.py": agent("X1 = @K@", act="globals()['X' + str(1)]")},
    "data on import": {"a.py": agent("X = int(open('c.txt').read())", act="X"), "c.txt": "@K@"},
    "data on start": {
        "a.py": agent(init="self.k = int(open('c.txt').read())", act="self.k"),
        "c.txt": "@K@",
    },
    "data late in a run": {
        "a.py": agent(init="self.k = 0", act="int(self.k)", update=LATE),
        "c.txt": "@K@",
    },
    "import in a method": {
        "a.py": agent(init="from h import X; self.k = X", act="self.k"),
        "h.py": "X = @K@",
    },
    "module in a variable": {
        "a.py": agent("import config", "self.c = config", "self.c.X"),
        "config.py": "X = @K@",
    },
    "namesake of Python's": {
        "a.py": agent("from trace import f", act="f()"),
        "trace.py": "def f(): return @K@",
    },
}


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize("files", EDITS.values(), ids=EDITS)
def test_an_edit_is_seen_and_undoing_it_finds_the_old_runs(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rl_triad.runner.resuming.TRIAL_SECONDS", 0)  # With no help from the guard.
    for k, total in ((0, 2), (0, 2), (1, 4), (1, 4), (0, 4)):
        write(tmp_path, files, k)
        assert (last_reward("a.py:A", "out"), stored(tmp_path / "out")) == (k, total)
        assert rt.load("out").curves("reward")["A"][0, -1] == k


def test_a_file_behind_a_cache_counts_for_every_agent_that_can_reach_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rl_triad.runner.resuming.TRIAL_SECONDS", 0)
    head = "import functools, pathlib\n@functools.cache\n"
    head += "def f(): return int(pathlib.Path('c.txt').read_text())"
    source = agent(head, act="f()") + "class B(A): pass  # @K@"
    for k in (0, 1):
        write(tmp_path, {"a.py": source, "c.txt": "@K@"}, k)
        results = rt.run(PAID, ["a.py:A", "a.py:B"], steps=4, seeds=2, out="out", workers=1)
        assert [curves.mean() for curves in results.curves("reward").values()] == [k, k]


def test_the_guard_sees_what_no_file_tells(tmp_path, monkeypatch):
    write(tmp_path, {"a.py": agent("import os", act="int(os.environ['ACTION'])")})
    for k, total in ((0, 2), (1, 4), (1, 4), (0, 4)):
        monkeypatch.setenv("ACTION", str(k))
        assert last_reward(f"{tmp_path}/a.py:A", tmp_path / "out") == k
        assert stored(tmp_path / "out") == total


def test_runs_that_never_repeat_are_still_resumed(tmp_path):
    write(tmp_path, {"a.py": agent("import os", act="os.urandom(1)[0] % 2")})
    options = {"steps": 400, "points": 400, "seeds": 2, "out": tmp_path / "out"}
    rt.run(PAID, f"{tmp_path}/a.py:A", **options)
    with pytest.warns(UserWarning, match="does not repeat from its seed"):
        rt.run(PAID, f"{tmp_path}/a.py:A", **options)
    assert stored(tmp_path / "out") == 2


def test_comments_and_unused_code_rerun_nothing(tmp_path):
    for extra in ("", "# A comment.\ndef unused(): pass\nUNUSED = 3\n"):
        write(tmp_path, {"a.py": agent(extra + "import h", act="h.X"), "h.py": extra + "X = 1"})
        assert last_reward(f"{tmp_path}/a.py:A", tmp_path / "out") == 1
    assert stored(tmp_path / "out") == 2


def test_two_folders_keep_their_own_modules_in_other_processes_too(tmp_path, monkeypatch):
    lazy = agent("import config", "from config import X; self.k = X", "self.k * config.X")
    for k in (0, 1):
        write(tmp_path / f"v{k}", {"agent.py": lazy, "config.py": "X = @K@"}, k)
    agents = {k: f"{tmp_path}/v{k}/agent.py:A" for k in (0, 1)}
    served, serve = [], local._Workers._empty_backlog
    monkeypatch.setattr(local, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(
        local._Workers,
        "_empty_backlog",
        lambda self, k, helper: (served.append(helper), serve(self, k, helper)) if helper else None,
    )
    results = rt.run(PAID, agents, steps=5, seeds=4, workers=2)
    assert [row["mean"] for row in results.summary()] == [0, 1]
    assert served
    assert "config" not in sys.modules


def test_shards_in_other_processes_agree_though_the_agent_names_libraries(tmp_path, python):
    head = "import logging, pandas, matplotlib.pyplot as plt\nLOG = logging.getLogger('a')\n"
    head += "FRAME = pandas.DataFrame({'a': [1], 'b': ['x']})\nNAMES = {'a', 'b', 'c'}"
    unused = (
        "LOG.debug(NAMES) or (len(transition) > 9 and (plt.plot(FRAME), pandas.concat([FRAME])))"
    )
    write(tmp_path, {"a.py": agent(head, update=unused)})
    command = (
        "-m",
        "rl_triad",
        "run",
        "Howard",
        "-a",
        "a.py:A",
        "--steps",
        9,
        "--seeds",
        4,
        "-o",
        "out",
    )
    for k, shard in enumerate((("--shard", "1/2"), ("--shard", "2/2"), ())):
        python(*command, *shard, PYTHONHASHSEED=str(k))
    assert stored(tmp_path / "out") == 4


def test_all_of_our_own_parts_have_the_same_names_in_every_process(tmp_path, python):
    code = """if True:
        import rl_triad as rt
        from rl_triad.metrics import METRICS
        from rl_triad.problems import as_problem
        from rl_triad.runner.identification import our_code
        agents = {cls for cls in vars(rt.agents).values() if isinstance(cls, type)}
        print(our_code(agents, (*METRICS.values(), rt.Evaluation())))
        print([as_problem(name).digest for name in ("Baird", "CartPole", "Collision", "Taxi-v4")])
    """
    first, second = (python("-c", code) for _ in range(2))
    assert "rmsve" in first
    assert first == second


def test_installed_code_is_named_and_never_entered():
    import matplotlib.pyplot as plt

    found = reach(lambda: plt.plot(np.zeros(2)))
    assert (len(found.definitions), found.packages) == (1, {"matplotlib", "numpy"})


def test_an_upgrade_counts_only_for_packages_that_the_users_code_uses(tmp_path, monkeypatch):
    import importlib.metadata

    write(tmp_path, {"a.py": agent("import rich", update="rich")})
    version = importlib.metadata.version
    for upgraded, total in (("", 2), ("matplotlib", 2), ("rich", 4)):
        monkeypatch.setattr(
            importlib.metadata, "version", lambda n, up=upgraded: "99" if n == up else version(n)
        )
        last_reward(f"{tmp_path}/a.py:A", tmp_path / "out")
        assert stored(tmp_path / "out") == total


def test_an_environment_is_the_same_after_use_but_not_after_a_change(tmp_path):
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))
    write(tmp_path, {"a.py": agent()})
    for change, total in ((None, 2), ("reset", 2), ("gravity", 4)):
        if change == "reset":
            env.reset()
            env.step(0)
        elif change:
            env.unwrapped.gravity = 1.0
        rt.run(env, f"{tmp_path}/a.py:A", steps=20, seeds=2, out=tmp_path / "out")
        assert stored(tmp_path / "out") == total


def test_our_own_code_counts_only_as_far_as_a_run_reaches_it(tmp_path, python, root):
    shutil.copytree(root / "rl_triad", tmp_path / "rl_triad", ignore=lambda *_: ["__pycache__"])
    code = (
        "import rl_triad as rt, sys; from rl_triad.runner.plan import Plan;"
        "plan = Plan(rt.problems.as_problem('Howard'), ['Sarsa', 'DynaQ'], None, 9, 1, None, None);"
        "plan.identify(); print(*(setting.key for setting in plan.settings))"
    )

    def keys_after(file, old, new):
        path = tmp_path / "rl_triad" / file
        assert old in path.read_text(encoding="utf-8")
        path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
        return python("-B", "-c", code).split()

    sarsa, dyna = keys_after("learning/loop.py", "", "")
    (tmp_path / "rl_triad/showcases/checkers.py").write_text("")
    assert keys_after("approximation/features/tiles.py", "tile %=", "tile //=") == [sarsa, dyna]
    first, second = keys_after("agents/model_based/dyna.py", "reward + gamma", "reward - gamma")
    assert (first == sarsa, second == dyna) == (True, False)
    assert sarsa not in keys_after("learning/loop.py", "taken += 1", "taken += 2")


def test_runs_of_two_versions_are_told_apart_in_one_table(tmp_path, monkeypatch):
    rt.run("Baird", "TD", steps=10, seeds=2, out=tmp_path)
    monkeypatch.setattr("rl_triad.runner.identification._runner", lambda: "another")
    rt.run("Baird", "TDC", steps=10, seeds=2, out=tmp_path)
    assert rt.load(tmp_path).labels == ["TDC", "TD [older rl_triad]"]


def test_a_stored_study_solves_nothing_until_the_optimum_is_wanted(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("rl_triad.planning.solve", None)
        rt.run("CliffWalking", "Sarsa", episodes=2, seeds=2, out=tmp_path)
    assert rt.load(tmp_path).optima["return"] == -13
