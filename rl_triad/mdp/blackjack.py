"""Blackjack from an endless deck, as a model of our problem and of Gymnasium's."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from gymnasium.envs.toy_text import blackjack as theirs
from numpy.typing import ArrayLike

from rl_triad.identity.copies import Env, wrappers
from rl_triad.mdp.finite import FiniteMDP, Outcomes
from rl_triad.mdp.toy_text import is_patched, opaque_wrapper

CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}
NATURAL = "natural"
"""In place of a usable ace's 1: the first two cards make 21, which may win more than other 21s."""

Hand = tuple[int, int]
"""The sum, and whether an ace counts 11 in it."""


class Position(NamedTuple):
    player_sum: int
    dealer_card: int
    usable_ace: int | str


_SUMS: dict[int | str, range] = {0: range(4, 22), 1: range(12, 22), NATURAL: range(21, 22)}
POSITIONS = [Position(*pair, ace) for ace, sums in _SUMS.items() for pair in product(sums, CARDS)]
_NUMBERS: dict[tuple[int | str, ...], int] = {
    position: number for number, position in enumerate(POSITIONS)
}


@dataclass(frozen=True)
class Observations:
    """Gymnasium's, in which a natural looks like any other 21 with a usable ace."""

    def state(self, observation: ArrayLike) -> int:
        position = tuple(np.ravel(observation).tolist())
        if position not in _NUMBERS:
            raise ValueError(f"{observation!r:.80} is not a position in which the player chooses")
        return _NUMBERS[position]

    def observation(self, state: int) -> tuple[int, int, int]:
        total, showing, ace = POSITIONS[state]
        return total, showing, int(bool(ace))


def gymnasium_blackjack(env: Env) -> FiniteMDP | None:
    """The model, if this is Gymnasium's own game and nothing has changed its rules."""
    game = env.unwrapped
    if type(game) is not theirs.BlackjackEnv or is_patched(game) or opaque_wrapper(wrappers(env)):
        return None
    if sorted(theirs.deck) != [*CARDS, 10, 10, 10]:
        return None
    return blackjack_model(game.sab, 1.5 if game.natural and not game.sab else 1.0)


def blackjack_model(natural_wins: bool, natural_pay: float) -> FiniteMDP:
    """If `natural_wins`, only a natural ties with one. When one wins, it is paid `natural_pay`."""

    def sticking(total: int, showing: int, is_natural: bool) -> dict[float, float]:
        chances: dict[float, float] = defaultdict(float)
        for hidden, p in CARDS.items():
            dealt = _with(_with((0, 0), showing), hidden)
            for final, q in _dealer_sums(dealt).items():
                wins = (
                    final > 21 or final < total or (is_natural and natural_wins and dealt[0] < 21)
                )
                reward = (natural_pay if is_natural else 1.0) if wins else -1.0 * (final > total)
                chances[reward + 0.0] += p * q
        return chances

    def outcomes() -> Iterator[tuple[int, int, int, float, float, bool]]:
        for state, (total, showing, ace) in enumerate(POSITIONS):
            for reward, chance in sticking(total, showing, ace == NATURAL).items():
                yield state, 0, state, chance, reward, True
            for card, chance in CARDS.items():
                new_total, new_ace = _with((total, bool(ace)), card)
                if new_total > 21:
                    yield state, 1, state, chance, -1.0, True
                else:
                    yield state, 1, _NUMBERS[new_total, showing, new_ace], chance, 0.0, False

    start = np.zeros(len(POSITIONS))
    for first, second, showing in product(CARDS, repeat=3):
        total, ace = _with(_with((0, 0), first), second)
        position = total, showing, NATURAL if total == 21 else ace
        start[_NUMBERS[position]] += CARDS[first] * CARDS[second] * CARDS[showing]
    return FiniteMDP.from_outcomes(
        len(POSITIONS),
        2,
        Outcomes(*zip(*outcomes(), strict=True)),
        start=start,
        state_names=map(tuple, POSITIONS),
        state_keys=POSITIONS,
        action_names=("stick", "hit"),
        observer=Observations(),
        gamma=1,
    )


def _with(hand: Hand, card: int) -> Hand:
    total, ace = hand
    low = total - 10 * ace + card
    return (low + 10, 1) if (ace or card == 1) and low <= 11 else (low, 0)


@cache
def _dealer_sums(hand: Hand) -> dict[int, float]:
    """The chance of each sum that the dealer, who sticks on 17, ends with."""
    if hand[0] >= 17:
        return {hand[0]: 1.0}
    chances: dict[int, float] = defaultdict(float)
    for card, p in CARDS.items():
        for final, q in _dealer_sums(_with(hand, card)).items():
            chances[final] += p * q
    return chances
