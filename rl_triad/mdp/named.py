"""Models whose states and actions go by the names in someone's file."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple, Unpack

import numpy as np

from rl_triad.compiled import Flags
from rl_triad.mdp.details import Structure
from rl_triad.mdp.finite import FiniteMDP, Outcomes
from rl_triad.mdp.validation import TOLERANCE
from rl_triad.settings.names import unknown


class Row(NamedTuple):
    place: str
    """Where it is in the file, for messages."""
    state: str
    action: str
    next_state: str
    probability: float
    reward: float
    terminated: bool | None = None
    reward_sd: float = 0.0


def tidy(name: object) -> str:
    """A name without stray spaces, and a whole number without a spreadsheet's ".0"."""
    text = " ".join(unicodedata.normalize("NFC", str(name)).split())
    return re.sub(r"\.0+$", "", text) if re.fullmatch(r"-?\d+\.0+", text) else text


class Names:
    """Numbers names in the order given, or whole numbers in their own order."""

    def __init__(self, names: Iterable[str], what: str, ignore_case: bool, sort: bool) -> None:
        self.what = what
        self.key = str.casefold if ignore_case else str
        spellings: dict[str, str] = {}
        counts = Counter(names)
        for name in counts:  # Each is shown as it is most often spelt.
            if counts[name] > counts[spellings.setdefault(self.key(name), name)]:
                spellings[self.key(name)] = name
        self.all = list(spellings.values())
        if sort and all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in self.all):
            self.all.sort(key=int)
        self.numbers = {self.key(name): k for k, name in enumerate(self.all)}

    def __getitem__(self, name: str) -> int:
        if self.key(name) not in self.numbers:
            raise ValueError(unknown(name, self.all[:1000], self.what))
        return self.numbers[self.key(name)]

    def __contains__(self, name: str) -> bool:
        return self.key(name) in self.numbers

    def __len__(self) -> int:
        return len(self.all)

    def unless_plain(self) -> list[str] | None:
        return None if self.all == list(map(str, range(len(self)))) else self.all


class Numbering:
    """One reading of the rows, with their names numbered and their probabilities checked."""

    def __init__(self, rows: Sequence[Row], states: Names, actions: Names) -> None:
        self.states, self.actions = states, actions
        self.numbered = []
        """(state, action, next state) for each row."""
        members: dict[tuple[int, int], list[Row]] = defaultdict(list)
        for row in rows:
            try:
                pair = states[row.state], actions[row.action]
                self.numbered.append((*pair, states[row.next_state]))
                if not 0 <= row.probability <= 1:
                    raise ValueError(f"the probability {row.probability:g} is not from 0 to 1")
            except ValueError as error:
                raise ValueError(f"{row.place}: {error}") from None
            members[pair].append(row)
        for group in members.values():
            total = sum(row.probability for row in group)
            if total and abs(total - 1) > TOLERANCE:
                raise ValueError(
                    f"{group[0].place}: the probabilities of state {group[0].state}, action "
                    f"{group[0].action} sum to {total:.10g}, not 1"
                    + (" (write a third as 1/3)" if 0.98 < total < 1.02 else "")
                )
        self.silent = set(range(len(states))) - {state for state, _ in members}
        """The states with no rows of their own."""


class NamedModel:
    """Rows, checked and numbered.

    Names that differ only in letter case are one name or two, whichever makes a sound model. Where
    both do, and the models differ, the file is refused.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        states: Sequence[str] | None = None,
        actions: Sequence[str] | None = None,
        terminal: Sequence[str] = (),
        trusts_case: bool = False,
    ) -> None:
        if not rows:
            raise ValueError("there are no transitions")
        self.rows, self._declared, self._terminal = rows, states, terminal
        self._action_names = actions
        spellings = set(states or self._mentioned())
        readings = [True]
        if len(spellings) > len({name.casefold() for name in spellings}):
            readings = [False] if states else [True, False]
        sound, errors = [], []
        for merges_states in readings:
            try:
                sound.append(self._reading(merges_states))
            except ValueError as error:
                errors.append(error)
        if not sound:
            raise errors[0]
        if len(sound) > 1 and not (trusts_case and not sound[-1].silent):
            self._refuse_a_clash()
        self._numbering = sound[-1]
        self.states, self.actions = self._numbering.states, self._numbering.actions
        self.numbered = self._numbering.numbered

    def _mentioned(self) -> list[str]:
        return [row.state for row in self.rows] + [row.next_state for row in self.rows]

    def _reading(self, merges_states: bool) -> Numbering:
        declared, actions = self._declared, self._action_names
        states = Names(declared or self._mentioned(), "state", merges_states, not declared)
        names = actions or [row.action for row in self.rows]
        merges_actions = not actions or len({*map(str.casefold, actions)}) == len(set(actions))
        try:
            found = Numbering(
                self.rows, states, Names(names, "action", merges_actions, not actions)
            )
        except ValueError as error:
            try:
                found = Numbering(self.rows, states, Names(names, "action", False, not actions))
            except ValueError:
                raise error from None
        self._check_endings(found)
        return found

    def _check_endings(self, found: Numbering) -> None:
        """A state with no rows of its own is terminal, unless a row into it says otherwise."""
        listed = {found.states[name] for name in self._terminal}
        unlisted = found.silent - listed
        misspelt = {
            state
            for state in (unlisted if len(unlisted) <= 100 else ())
            if self._resembles_another(found.states.all[state])
        }
        for row, (state, _, after) in zip(self.rows, found.numbered, strict=True):
            goes_on = not row.terminated and (row.terminated is False or after in misspelt)
            if after in unlisted and goes_on:
                raise ValueError(
                    f"{row.place}: state {row.next_state} has no transitions of its own; "
                    "check its spelling, or mark the row as terminated"
                )
            if state in listed and row.reward:
                raise ValueError(
                    f"{row.place}: state {row.state} is terminal, so this reward would never be "
                    "paid; move it to the rows that lead there, or mark this row as terminated "
                    "and take the state off the terminal list"
                )

    def _resembles_another(self, name: str) -> bool:
        """Whether it is nearly another name, and not just by case, or by a number as "room 11"."""
        digits = re.findall(r"\d", name)
        others = {
            row.state
            for row in self.rows[:10_000]
            if re.findall(r"\d", row.state) == digits and row.state.casefold() != name.casefold()
        }
        return bool(get_close_matches(name, others, 1, 0.75))

    def _refuse_a_clash(self) -> None:
        first = {row.state.casefold(): row.state for row in reversed(self.rows)}
        for row in self.rows:
            ends = row.terminated or row.next_state in self._terminal
            for name in (row.state,) if ends else (row.state, row.next_state):
                if first.get(name.casefold(), name) != name:
                    raise ValueError(
                        f"{row.place}: {name} and {first[name.casefold()]} could be one state or "
                        "two; spell them alike, or rename one"
                    )

    def _usual_start(self, is_terminal: Flags) -> int:
        """The first state, if it leads to the first row's. Otherwise that one."""
        top = next((state for state, _, _ in self.numbered if not is_terminal[state]), 0)
        if top == 0 or is_terminal[0]:
            return top
        onward = defaultdict(list)
        for row, (state, _, after) in zip(self.rows, self.numbered, strict=True):
            if row.probability and not row.terminated:
                onward[state].append(after)
        reached = [0]
        for state in reached:
            reached += onward.pop(state, ())
        return 0 if self._declared or top in reached else top

    def build(self, **given: Unpack[Structure]) -> FiniteMDP:
        is_terminal = np.zeros(len(self.states), bool)
        is_terminal[[*self._numbering.silent, *(self.states[n] for n in self._terminal)]] = True
        if given.get("start") is None:
            given["start"] = self._usual_start(is_terminal)
        given["terminal"] = is_terminal
        given["state_names"] = self.states.unless_plain()
        given["action_names"] = self.actions.unless_plain()
        _, _, _, _, chance, reward, ends, reward_sd = zip(*self.rows, strict=True)
        state, action, after = zip(*self.numbered, strict=True)
        outcomes = Outcomes(state, action, after, chance, reward, [*map(bool, ends)], reward_sd)
        return FiniteMDP.from_outcomes(len(self.states), len(self.actions), outcomes, **given)


def named_rows(mdp: FiniteMDP) -> list[list[object]]:
    """The values of `Row`, but for its place, for each outcome of `mdp`."""
    names = [written_name(mdp, state) for state in range(mdp.states)]
    spread = [0.0] * len(mdp.reward) if mdp.reward_sd is None else mdp.reward_sd.tolist()
    columns = (
        mdp.row,
        mdp.next_state,
        mdp.probability,
        mdp.sign * mdp.reward + 0.0,
        mdp.terminated,
    )
    return [
        [names[row // mdp.actions], mdp.action_name(row % mdp.actions), names[after], *rest]
        for row, after, *rest in zip(*(column.tolist() for column in columns), spread, strict=True)
    ]


def written_name(mdp: FiniteMDP, state: int) -> str:
    return str(state) if mdp.state_names is None else mdp.state_names[state]
