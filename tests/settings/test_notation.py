import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rl_triad as rt
from rl_triad.agents import TD, TDC, Decay, QLearning, Sarsa, parse
from rl_triad.approximation import Tiles


def test_names_ignore_case_and_dashes():
    assert parse("q-learning(Alpha=2**-1)") == [QLearning(alpha=0.5)]


def test_a_list_sweeps_at_any_depth_and_a_tuple_is_a_value():
    text = "Sarsa(alpha=Decay([1, 0.5], 0.7), features=Tiles(tilings=[4, 8], low=(0, 1)))"
    expected = [
        Sarsa(alpha=Decay(start, 0.7), features=Tiles(tilings=tilings, low=(0, 1)))
        for start in (1, 0.5)
        for tilings in (4, 8)
    ]
    assert parse(text) == expected
    assert (
        rt.sweep(Sarsa, alpha=Decay([1, 0.5], 0.7), features=Tiles([4, 8], low=[0, 1])) == expected
    )
    assert len(rt.sweep(TD, target=(0.5, 0.5), alpha=[0.1, 0.2])) == 2


def test_powers_include_both_ends():
    assert [agent.alpha for agent in parse("TDC(alpha=powers(2, -2, 0))")] == [0.25, 0.5, 1]


@pytest.mark.parametrize(
    "agent",
    [
        TDC(alpha=2**-18, eta=10, target=(0.25, 0.75)),
        Sarsa(
            epsilon=Decay(1, 0.5, by="visit"),
            trace="replacing",
            features=Tiles(subsets=((0,), (1,))),
        ),
    ],
)
def test_a_label_reads_back_as_the_agent(agent):
    assert parse(repr(agent)) == [agent]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Sarsa(alpah=1)", "did you mean 'alpha'"),
        ("Sarza", "did you mean 'Sarsa'"),
        ("Sarsa(alpha=-1)", "alpha must be 0 or more"),
        ("Sarsa(alpha=True)", "finite number"),
        ("Sarsa(0.5)", "by name"),
        ("Sarsa(epsilon=0.1, temperature=1)", "only one"),
        ("Sarsa(alpha=__import__('os').getpid())", "is not a number, word"),
        ("Sarsa(alpha=9**9**9)", "cannot read"),
        ("Sarsa(alpha=0.5", "cannot read"),
        ("LSTD(alpha=0.1)", "no use for alpha"),
        ("TDRC(alpha=powers(2,-999,0), eta=powers(2,-999,0), beta=[1,2])", "a sweep has"),
    ],
)
def test_a_mistake_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)


def test_settings_are_frozen_copies():
    features = np.eye(2)
    agent = TD(features=features)
    features[0, 0] = 5
    assert agent.features[0, 0] == 1
    with pytest.raises(ValueError, match="frozen"):
        agent.alpha = 1


WORDS = (
    "Sarsa TD MonteCarlo ( ) [ ] , = alpha lam features target initial n Tiles Decay MLP "
    "powers 0 1 .5 - ** / 1e999 'x' None True 99999999999999999999"
)


@given(st.lists(st.sampled_from(WORDS.split()), max_size=14).map("".join) | st.text(max_size=30))
def test_any_text_gives_agents_or_one_message(text):
    for whole in (text, f"Sarsa({text})", f"TD(features={text})", f"Sarsa(alpha={text})"):
        try:
            agents = parse(whole)
        except ValueError:
            continue
        assert all(isinstance(agent, rt.agents.Agent) for agent in agents)
