import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rl_triad as rt
from rl_triad.problems import as_mdp

CLEAN = """state,action,next_state,probability,reward
A,1,A,1,10
A,2,A,0.2,-10
A,2,B,0.8,-10
B,1,A,0.8,40
B,1,B,0.2,40
B,2,A,0.8,20
B,2,B,0.2,20
"""
TABLES = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "german": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "title and gaps": "Howard's problem, 1960\n\n" + CLEAN.replace("\nB", "\n,,,,\nB"),
    "typed header": CLEAN.replace("state,action,next_state", " State , ACTION,Next State"),
    "mixed case": CLEAN.replace("B,1,A", "b,1,a"),
    "fractions and signs": CLEAN.replace("0.2", "1/5").replace("0.8", "80%").replace("-", "−"),
    "a notes column": CLEAN.replace("reward", "reward,comment").replace("40", '40,"good, this"'),
}


def load(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return rt.FiniteMDP.load(tmp_path / name)


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_a_table_as_people_save_it(tmp_path, text):
    mdp = load(tmp_path, "model.csv", text)
    assert mdp.state_names == ("A", "B")
    assert rt.solve(mdp, 0.9).v == pytest.approx([133.7662, 166.2338], abs=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("A,2,B,0.8", "A,2,B,0.7"), r"line 3: .*state A, action 2 sum to 0\.9"),
        (CLEAN.replace("40", "forty"), "line 5: 'forty' is not a finite number"),
        (CLEAN.replace(".", ","), "line 3: there are more cells than columns"),
        (CLEAN.replace("reward", "reward,terminatd"), "did you mean 'terminated'"),
        (CLEAN.replace(",reward", ""), "no reward column"),
        (CLEAN.replace("B", "high").replace("2,high", "2,hihg"), "line 4: state hihg has no"),
        (CLEAN.split("\n", 1)[1], "needs a header row"),
        ("state;action;next_state;probability;reward\nA;a;A;1;1,250", "line 2: '1,250' could hold"),
        (CLEAN.replace("reward", "reward,done").replace("2,B", "2,C"), "line 4: state C has no"),
    ],
)
def test_an_unclear_table_names_its_line_and_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(tmp_path, "model.csv", text)


def test_states_numbered_from_one_get_no_phantom(tmp_path):
    mdp = load(
        tmp_path, "m.csv", "state,action,next_state,probability,reward\n2,a,10,1,5\n1,a,2,1,1"
    )
    assert mdp.state_names == ("1", "2", "10")
    assert rt.solve(mdp, 1).v.tolist() == [6, 5, 0]


@pytest.mark.parametrize(
    "text",
    [
        "S.#\n..G",
        "\ufeffs.#\r\n..g\r\n",
        "My maze\n\n  S . #\n\n  . . G\n",
        "S;.;#\n.;.;G\n;;",
        '"S",".","#"\n".",".","G"',
        "# my maze\nSF#\nFFG",
    ],
)
def test_a_maze_as_people_type_it(tmp_path, text):
    assert load(tmp_path, "maze.txt", text).grid.cells.tobytes() == b"S.#..G"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("S.#\n.G", "line 2: this row has 2 cells"),
        ("S.x\n..G", "line 1: 'x' is not a cell"),
        ("S..\n.X.\n..G", "line 2: 'X' is not a cell"),
        ("#S  #\n#..G#", "line 1: a cell is blank"),
        ("SG\ngamma = 2", "line 2: gamma must be between"),
        ("S..", "no goal"),
        ("slipp = 0.1\nSG", "did you mean 'slip'"),
    ],
)
def test_an_unclear_maze_names_its_line_and_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(tmp_path, "maze.txt", text)


@pytest.mark.parametrize(
    ("problem", "suffix"),
    [
        (p, s)
        for p in ("Howard", "Gambler(goal=8)", "MaximizationBias", "FourRooms")
        for s in ("npz", "toml", "csv")
    ]
    + [(p, s) for p in ("Baird", "Gordon", "RiverSwim(horizon=3)") for s in ("npz", "toml")],
)
def test_saving_and_loading_changes_nothing(tmp_path, problem, suffix):
    mdp = as_mdp(problem)
    mdp.save(tmp_path / f"model.{suffix}")
    again = rt.FiniteMDP.load(tmp_path / f"model.{suffix}")
    assert again.P == mdp.P
    for name in (
        "start",
        "gamma",
        "features",
        "target",
        "behavior",
        "initial",
        "initial_q",
        "reward_sd",
        "horizon",
    ):
        np.testing.assert_equal(getattr(again, name), getattr(mdp, name))


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    mdp = rt.FiniteMDP.from_arrays(np.ones((1, 1, 1)), [[1]], state_names=["=1+1"])
    mdp.save(tmp_path / "m.csv")
    assert "\n'=1+1," in (tmp_path / "m.csv").read_text()
    assert rt.FiniteMDP.load(tmp_path / "m.csv").state_names == ("=1+1",)


def test_plain_arrays_load_and_pickles_do_not(tmp_path):
    np.savez(tmp_path / "a.npz", P=np.ones((1, 1, 1)), R=[[1.0]], gamma=0.5)
    assert rt.solve(tmp_path / "a.npz").v == pytest.approx([2])
    np.savez(tmp_path / "b.npz", P=np.array([{}]), R=[[1.0]])
    with pytest.raises(ValueError, match="damaged"):
        rt.FiniteMDP.load(tmp_path / "b.npz")


SAMPLES = sorted(
    path for path in (Path(__file__).parents[2] / "envs").glob("*.*") if path.suffix != ".py"
)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
@given(
    edits=st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 4),
            st.sampled_from(
                [
                    b"",
                    *(bytes([c]) for c in b'\n\0\xff,;"=[]{}.-09eSG#'),
                    b"1e999",
                    b"nan",
                    b"true",
                    b"[]",
                ]
            ),
        ),
        max_size=4,
    )
)
def test_a_mangled_file_gives_a_sound_model_or_one_message(sample, edits):
    content = sample.read_bytes()
    for place, length, new in edits:
        at = int(place * len(content))
        content = content[:at] + new + content[at + length :]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / sample.name).write_bytes(content)
        try:
            mdp = rt.FiniteMDP.load(path)
        except ValueError:
            return
    assert mdp.expectation(1.0)[mdp.allowed] == pytest.approx(1)
    assert 0 <= mdp.next_state.min() <= mdp.next_state.max() < mdp.states


@pytest.mark.parametrize(
    "line", ["gamma = 0.5", "Gamma: 50%", "gamma 1/2", "discount = 0,5  # half", "gamma;0,5;;"]
)
def test_a_maze_setting_as_people_type_it(tmp_path, line):
    assert load(tmp_path, "maze.txt", f"Gamma maze\n{line}\nS.G").gamma == 0.5


def test_a_column_that_changes_the_answer_is_never_passed_over(tmp_path):
    table = "state,action,next_state,probability,reward,{},discount\nA,x,A,1,1,yes,0.5"
    mdp = load(tmp_path, "m.csv", table.format("is_terminal"))
    assert (mdp.gamma, rt.solve(mdp).v.tolist()) == (0.5, [1])
    with pytest.raises(ValueError, match="line 2: if the column 'over' says whether"):
        load(tmp_path, "m.csv", table.format("over"))


def test_a_policy_in_toml_may_be_named_actions_or_one_row(tmp_path):
    text = """
    transitions = [["a", "stay", "a", 1, 0], ["a", "go", "a", 1, 1]]
    target = { a = "go" }
    behavior = { stay = 0.8, go = 0.2 }
    """
    mdp = load(tmp_path, "m.toml", text)
    assert (mdp.target.tolist(), mdp.behavior.tolist()) == ([[0, 1]], [0.8, 0.2])
