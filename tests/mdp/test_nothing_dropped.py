"""Whatever a file says takes effect, or is refused by its line."""

import numpy as np
import pytest

import rl_triad as rt
from rl_triad.problems import as_mdp

HEADER = "state,action,next_state,probability,reward"
LOOP = f"{HEADER}\na,go,a,1,1"


@pytest.fixture
def load(tmp_path):
    def read(text, name="model.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return rt.FiniteMDP.load(tmp_path / name)

    return read


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step_reward = -1\n\nS..G\n.TTT", "line 4: 'T' is not a cell"),
        ("S#G\n.#.\n---", "line 3: '-' is not a cell"),
        ("wwww\nS..G", "line 1: 'w' is not a cell"),
        ("S..G\nLAVA", "line 2: 'L' is not a cell"),
        ("S..G\nxx", "line 2: 'x' is not a cell"),
        ("S..G\n\n~~~~", "line 3: '~' is not a cell"),
        ("S   G", "line 1: a cell is blank"),
        ("# S # G\n#   . #   #", "line 2: a cell is blank"),
        (" S.\n.G ", "line 2: a cell is blank"),
        (",S,.\n.,G,", "line 2: a cell is blank"),
        ("S...G\n\nS#..G", "line 3: there seem to be two maps"),
        ("S.\n.G\n\n\nS#\n.G", "line 5: there seem to be two maps"),
        ("2 0 1\n1 0 3", "line 1: '2' is not a cell.*no digits"),
        ("slip = 0.1\nslip = 0.2\nSG", "line 2: slip was set to 0.1"),
        ("My maze (gamma = 0.5)\nSG", "line 1: this note seems to set gamma"),
    ],
)
def test_no_part_of_a_maze_is_passed_over(load, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(text, "maze.txt")


@pytest.mark.parametrize(
    "title", ["Maze", "My maze\n=======\n", "# slip = 0.3", "迷路の地図", "Level 2"]
)
def test_titles_and_comments_still_are(load, title):
    assert load(f"{title}\nS..G\nDrawn by hand", "maze.txt").P[0][1] == [(1, 1, 0, False)]


@pytest.mark.parametrize(
    "line",
    [
        "gamma = 0.5",
        "Gamma: 50%",
        "discount factor,0.5,,,",
        '"γ = 1/2",,,,',
        "A title\ngamma=0.5\n",
    ],
)
def test_a_discount_above_a_header_is_used(load, line):
    assert rt.solve(load(f"{line}\n{LOOP}")).v == pytest.approx([2])


def test_a_horizon_and_start_above_a_header_are_used(load):
    mdp = load(f"horizon = 3\nstart = b\n{LOOP}\nb,go,a,1,10")
    assert rt.solve(mdp, 1).start_value == 12


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"gama = 0.5\n{LOOP}", "line 1: .*did you mean 'gamma'"),
        (f"# gamma = 0.5\n{LOOP}", "line 1: this note seems to set gamma"),
        (f"Robot, with a discount of 0.5\n{LOOP}", "line 1: this note seems to set gamma"),
        (f"{LOOP}\ngamma = 0.5", "line 3: move the setting gamma above"),
        (f"gamma = 0.5\n{HEADER},gamma\na,go,a,1,1,0.9", "line 3: gamma differs"),
        (f"start = z\n{LOOP}", "line 1: there is no state z"),
        (f"b,go,a,1,5\n{LOOP}", "line 1: this row is above the header"),
        (f"{HEADER},episode_over\na,go,a,1,1,1", "line 2: if the column 'episode_over' says"),
        (f"{HEADER},absorbing\na,go,a,1,1,0.0\na,x,a,1,1,1.0", "line 2: if the column 'absorbing'"),
        (f"{HEADER},done,allowed\na,go,a,1,1,0,0", "line 2: the flags in 'allowed'"),
        (f"{HEADER},holding cost\na,go,a,1,1,2.5", "line 2: the numbers in 'holding cost'"),
        (f"{HEADER},cost\na,go,a,1,1,2", "line 1: there are two reward columns"),
        (f"{HEADER}\ns,go,g,1,1\ng,go,G,1,5", "line 3: G and g could be one state or two"),
        (f"{HEADER}\nhome,go,Home,1,1", "line 2: Home and home could be one state or two"),
    ],
)
def test_no_part_of_a_table_is_passed_over(load, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(text)


def test_a_row_number_is_no_flag(load):
    assert load(f",{HEADER}\n0,a,go,b,1,1\n1,b,go,a,1,1").states == 2


def test_names_that_differ_in_case_stay_apart_when_the_file_says_so(load):
    table = load(f"{HEADER},terminated\ns,go,g,1,1,no\ng,go,G,1,5,yes")
    rows = 'transitions = [["s", "go", "g", 1, 1], ["g", "go", "G", 1, 5]]'
    listed = load(f'terminal = ["G"]\n{rows}', "model.toml")
    assert rt.solve(table, 0.9).start_value == rt.solve(listed, 0.9).start_value == 5.5


def test_a_terminal_states_reward_is_not_lost(load):
    with pytest.raises(ValueError, match="transition 2: state b is terminal"):
        load('terminal = "b"\ntransitions = [["a", 0, "b", 1, 0], ["b", 0, "b", 1, 5]]', "m.toml")


@pytest.mark.parametrize(
    ("moves", "start"),
    [
        ("32 21 10", "3"),
        ("43 32 21", "4"),
        ("21 10 00", "2"),
        ("12 01 23", "0"),
        ("00 32 21 10", "0"),
    ],
)
def test_where_numbered_rows_start(load, moves, start):
    mdp = load("\n".join([HEADER, *(f"{a},go,{b},1,-1" for a, b in moves.split())]))
    assert mdp.start[mdp.index(start)] == 1


def test_craams_columns(load):
    mdp = load("idstatefrom,idaction,idstateto,probability,reward\n0,0,1,1,2\n1,0,1,1,0")
    assert rt.solve(mdp, 0.9).v.tolist() == [2, 0]


@pytest.mark.parametrize("suffix", ["csv", "toml", "npz"])
def test_costs_and_a_horizon_survive_saving(load, tmp_path, suffix):
    mdp = load("horizon = 2\nstate,action,next_state,probability,cost\na,dear,a,1,5\na,cheap,a,1,2")
    mdp.save(tmp_path / f"again.{suffix}")
    for solution in (rt.solve(mdp, 1), rt.solve(tmp_path / f"again.{suffix}", 1, minimize=True)):
        assert (solution.v.tolist(), solution.action("a")) == ([4], "cheap")
    assert mdp.P[0][1] == [(1, 0, -2, False)]  # A learner is paid the negative.


def test_a_horizon_that_the_states_count_changes_nothing():
    counted = as_mdp("RiverSwim(horizon=5)")
    assert (counted.horizon, counted.time_limit) == (5, None)
    assert counted.with_defaults(horizon=4).time_limit == 4
    np.testing.assert_equal(rt.solve(counted).v, rt.solve(counted.with_defaults(horizon=None)).v)


@pytest.mark.parametrize("suffix", ["csv", "toml"])
def test_saved_names_that_differ_in_case_stay_apart(tmp_path, suffix):
    P, allowed = np.eye(2)[[[1, 1], [0, 0]]], np.eye(2)
    mdp = rt.FiniteMDP.from_arrays(P, [1, 0], allowed=allowed, state_names="gG")
    mdp.save(tmp_path / f"m.{suffix}")
    assert rt.FiniteMDP.load(tmp_path / f"m.{suffix}").P == mdp.P
