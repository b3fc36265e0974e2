"""Each way of stating a model, against values worked by hand or by a plain loop."""

import copy
import itertools
import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import rl_triad as rt
from rl_triad import FiniteMDP

# P[a, s, s2]: action 0 leads to state 0, and action 1 to state 1. Only state 1 pays.
BY_ACTION = np.array([[[1, 0], [1, 0]], [[0, 1], [0, 1]]], float)
BY_STATE = BY_ACTION.transpose(1, 0, 2)
CHAIN = np.eye(4)[[1, 2, 3, 3]][:, None]


def values(mdp, **settings):
    return pytest.approx(rt.solve(mdp, 0.5, **settings).v.tolist())


def random_arrays(seed, states, actions):
    """P[s, a, s2], R[s, a, s2], and the values at γ = 0.9."""
    rng = np.random.default_rng(seed)
    P, R = (
        rng.dirichlet([0.3] * states, (states, actions)),
        rng.normal(size=(states, actions, states)),
    )
    v = np.zeros(states)
    for _ in range(300):
        v = (P * (R + 0.9 * v)).sum(2).max(1)
    return P, R, v


@pytest.mark.parametrize(("states", "actions"), [(5, 3), (4, 4), (3, 1), (2, 5)])
def test_every_layout_gives_the_same_values(states, actions):
    P, R, v = random_arrays(states, states, actions)
    r, Pa, Ra = (P * R).sum(2), P.transpose(1, 0, 2), R.transpose(1, 0, 2)
    Ps, Rs = (list(map(sparse.csr_matrix, array)) for array in (Pa, Ra))
    order = np.random.default_rng(0).permutation(states * actions)
    pairs, rows = np.divmod(order, actions), P.reshape(-1, states)[order]
    models = [
        *(FiniteMDP.from_arrays(Pa, rewards, by_action=True) for rewards in (r, Ra, r.T.ravel())),
        *(FiniteMDP.from_arrays(Ps, rewards) for rewards in (r, Ra, Rs)),
        FiniteMDP.from_arrays(sparse.vstack(Ps), r, by_action=True),
        FiniteMDP.from_pairs(rows, r.ravel()[order], *pairs),
        FiniteMDP.from_pairs(sparse.csr_array(rows), R.reshape(-1, states)[order], *pairs),
        FiniteMDP.from_function(
            list(range(states)),
            range(actions),
            lambda s, a: zip(P[s, a], range(states), R[s, a], strict=True),
        ),
    ]
    for mdp in models:
        assert rt.solve(mdp, 0.9).v == pytest.approx(v)


def test_pairs_may_differ_in_number_between_states():
    P, R = sparse.csr_array([[0, 1]] * 4), [0, 1, 9, -1]
    assert values(FiniteMDP.from_pairs(P, R, [0, 0, 0, 1], [0, 1, 2, 0])) == [8, -2]
    with pytest.raises(ValueError, match="state 0, action 1 is given twice"):
        FiniteMDP.from_pairs(P, R, [0, 0, 0, 1], [0, 1, 1, 0])


def test_rewards_by_state():
    assert values(FiniteMDP.from_arrays(BY_STATE, [0, 1])) == [1, 2]
    assert values(FiniteMDP.from_arrays(BY_ACTION, [0, 1], by_action=True)) == [1, 2]


@pytest.mark.parametrize(
    "R", [[[0, 0], [1, -np.inf]], [[[0, 0], [-np.inf, 0]], [[1, 0], [0, -np.inf]]]]
)
def test_an_infinitely_bad_action_is_forbidden(R):
    mdp = FiniteMDP.from_arrays(BY_STATE, R)
    assert mdp.allowed.tolist() == [[True, True], [True, False]]
    assert values(mdp) == [2 / 3, 4 / 3]
    assert values(FiniteMDP.from_arrays(BY_STATE, np.negative(R), costs=True)) == [-2 / 3, -4 / 3]
    with pytest.raises(ValueError, match="costs=True"):
        FiniteMDP.from_arrays(BY_STATE, np.negative(R))


@pytest.mark.parametrize("terminal", [[3], {3}, 3, [0, 0, 0, 1], [0.0, 0, 0, 1], np.arange(4) == 3])
def test_terminal_states_as_a_list_or_as_flags(terminal):
    mdp = FiniteMDP.from_arrays(CHAIN, [[-1], [-1], [-1], [0]], terminal=terminal)
    assert values(mdp) == [-1.75, -1.5, -1, 0]


def test_a_terminal_states_reward_is_paid_once():
    for R in ([0, 0, 0, 1], [[0], [0], [0], [1]]):
        assert values(FiniteMDP.from_arrays(CHAIN, R, terminal=[3])) == [0.125, 0.25, 0.5, 1]
    on_arrival = np.broadcast_to([0, 0, 0, 1], CHAIN.shape)
    with pytest.warns(UserWarning, match="no step leaves terminal state 3"):
        assert values(FiniteMDP.from_arrays(CHAIN, on_arrival, terminal=[3])) == [0.25, 0.5, 1, 0]


@pytest.mark.parametrize(
    ("P", "R", "hint"),
    [
        (np.full((2, 3, 3), 1 / 3), np.zeros((3, 2)), "by_action=True"),
        (np.full((3, 2, 3), 1 / 3), np.zeros((2, 3)), "by_action=True"),
        (np.full((3, 3, 2), 1 / 3), np.zeros((3, 2)), "transpose"),
        (sparse.csr_array([[0, 1]] * 3), [0, 0, 0], "from_pairs"),
        ([[[1, 0], [0, 1]], [[0, 1]]], [0, 0], "from_pairs"),
    ],
)
def test_a_wrong_shape_hints_at_the_other_layouts(P, R, hint):
    with pytest.raises(ValueError, match=hint):
        FiniteMDP.from_arrays(P, R)


def test_a_function_over_any_states():
    def actions(seen):
        assert "lost" not in seen  # Nothing is asked about a state in which episodes only end.
        return [] if len(seen) == 2 else ["b", "a"] if not seen else {"a", "b"} - seen

    def outcomes(seen, letter):
        yield 0.5, seen | {letter}, {"a": 1, "b": 4}[letter]
        yield 0.5, frozenset({"lost"}), 0, True
        yield 0, "never", 100

    mdp = FiniteMDP.from_function(frozenset(), actions, outcomes)
    solution = rt.solve(mdp, 1)
    assert (mdp.states, mdp.terminal.sum()) == (5, 2)
    assert solution.start_value == pytest.approx(0.5 * (4 + 0.5 * 1))
    assert solution.action(frozenset()) == "b"
    assert solution.v[mdp.index(frozenset("a"))] == solution.value(frozenset("a")) == 2
    with pytest.raises(ValueError, match="unknown state"):
        mdp.index("never")


def test_a_state_first_met_as_an_ending_is_searched_when_it_is_met_again():
    table = {1: [(0.5, "1", 0, True), (0.5, 2, 0)], 2: [(1, "1", 0)], "1": [(1, 1, 8, True)]}
    mdp = FiniteMDP.from_function({1: 0.25, 2: 0.75}, ["go"], lambda state, _: table[state])
    assert [rt.solve(mdp, 1).value(state) for state in (1, 2, "1")] == [4, 8, 8]
    assert rt.solve(mdp, 1).start_value == 7


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        (lambda s, a: [(1, s + 1, 0)], "passed 50 states, and the latest state is 50"),
        (lambda s, a: [(1, [s], 0)], r"outcomes\(0, 'go'\) gave \(1, \[0\], 0\).*hashable"),
        (lambda s, a: (1, s, 0), r"outcomes\(0, 'go'\) gave 1"),
        (lambda s, a: None, "must return a list or yield"),
        (lambda s, a: [(0.5, s, 0)], "state 0, action go sum to 0.5"),
        (lambda s, a: [], "state 0, action go sum to 0"),
        (lambda s, a: itertools.repeat((0, s, 0)), "more than 1,000,000 outcomes"),
    ],
)
def test_a_faulty_function_is_refused_by_its_state(outcomes, cause):
    with pytest.raises(ValueError, match=cause):
        FiniteMDP.from_function(0, ["go"], outcomes, max_states=50)


def test_the_table_refuses_edits_and_its_copies_take_them():
    env = gym.make("rl_triad/Howard-v0").unwrapped
    for edit in ("P[0][0] = []", "P[0][0].append(1)", "P[0][0][0] = 1", "del P[1]", "P.update({})"):
        with pytest.raises(TypeError, match="an edit would change nothing"):
            exec(edit, {"P": env.P})
    with pytest.raises(AttributeError):
        env.P = {}
    for P in (copy.deepcopy(env.P), pickle.loads(pickle.dumps(env.P))):
        assert P == env.P
        P[0][0] = [(1.0, 0, 100.0, False)]
        assert (
            rt.solve(FiniteMDP.from_function(0, [0, 1], lambda s, a, P=P: P[s][a]), 0.5).v[0] == 200
        )


def test_a_lenient_model_never_borrows_another_states_action():
    allowed = [[True, True], [False, True]]
    env = rt.make_env(
        FiniteMDP.from_arrays(BY_STATE, [[1, 2], [3, 4]], allowed=allowed, start=1, lenient=True)
    )
    env.reset(seed=0)
    assert env.step(0)[:2] == (1, 4)


def test_the_start_and_terminal_states_may_be_named():
    R = [[-1], [-1], [-1], [0]]
    mdp = FiniteMDP.from_arrays(CHAIN, R, state_names="abcd", start="b", terminal=["d"])
    assert rt.solve(mdp, 1).start_value == pytest.approx(-2)
    with pytest.raises(ValueError, match="unknown state 'e'"):
        FiniteMDP.from_arrays(CHAIN, R, state_names="abcd", terminal="e")


def test_a_mask_is_not_dropped():
    with pytest.raises(ValueError, match="R has masked entries"):
        FiniteMDP.from_arrays(BY_STATE, np.ma.masked_greater([[0, 9], [1, 1]], 5))


def test_craams_outcome_column_is_passed_over(tmp_path):
    path = tmp_path / "craam.csv"
    header = "idstatefrom,idaction,idoutcome,idstateto,probability,reward\n0,0,0,0,1,3\n"
    path.write_text(header)
    assert values(FiniteMDP.load(path)) == [6]
    path.write_text(header + "0,0,1,0,1,5\n")  # A robust model, with two sets of chances.
    with pytest.raises(ValueError, match="sum to 2"):
        FiniteMDP.load(path)


def test_a_range_is_several_starts():
    mdp = FiniteMDP.from_function(range(3), [0], lambda state, _: [(1, state, state)])
    assert rt.solve(mdp, 0.5).start_value == pytest.approx(2)


def test_numpy_numbers_are_named_as_numbers():
    mdp = FiniteMDP.from_function((0, 0), np.arange(2), lambda _, action: [(1, (action, 1), 0)])
    assert mdp.state_names == ("(0, 0)", "(0, 1)", "(1, 1)")


def test_states_that_differ_by_rounding_are_reported():
    def outcomes(level, change):
        return [(1, min(max(level + change, 0.0), 0.3), 0)]

    with pytest.warns(UserWarning, match="0.2 and 0.19999999999999998 differ only by rounding"):
        FiniteMDP.from_function(0.0, [0.1, -0.1], outcomes)


@pytest.mark.parametrize(
    ("actions", "reward", "advice"), [(2, 0, r"range\(2\)"), ([0], -np.inf, "leave it out")]
)
def test_a_misused_function_gets_advice(actions, reward, advice):
    with pytest.raises(ValueError, match=advice):
        FiniteMDP.from_function(0, actions, lambda *_: [(1, 0, reward)])
