"""Models whose states and actions go by the names in someone's file."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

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


def tidy(name: Any) -> str:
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


class NamedModel:
    """Rows, checked and numbered. Letter case is ignored, unless that would merge two states."""

    def __init__(
        self,
        rows: Sequence[Row],
        states: Sequence[str] | None = None,
        actions: Sequence[str] | None = None,
    ) -> None:
        if not rows:
            raise ValueError("there are no transitions")
        self.rows = rows
        try:
            self._number(states, actions, ignore_case=True)
        except ValueError as error:
            try:
                self._number(states, actions, ignore_case=False)
            except ValueError:
                raise error from None

    def _number(self, states: Any, actions: Any, ignore_case: bool) -> None:
        rows = self.rows
        mentioned = [row.state for row in rows] + [row.next_state for row in rows]
        self.states = Names(states or mentioned, "state", ignore_case, not states)
        self.actions = Names(
            actions or (r.action for r in rows), "action", ignore_case, not actions
        )
        self.numbered = []
        members: dict[tuple[int, int], list[Row]] = defaultdict(list)
        for row in rows:
            try:
                pair = self.states[row.state], self.actions[row.action]
                self.numbered.append((*pair, self.states[row.next_state]))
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

    def _resembles_another(self, state: int) -> bool:
        """Whether its name is nearly another's, and not by a number as "room 11" is."""
        name = self.states.all[state]
        digits = re.findall(r"\d", name)
        others = {row.state for row in self.rows[:10_000] if re.findall(r"\d", row.state) == digits}
        return bool(get_close_matches(name, others, 1, 0.75))

    def build(self, terminal: Iterable[str] = (), **details: Any) -> FiniteMDP:
        """A state with no rows of its own is terminal, unless a row into it says otherwise."""
        listed = {self.states[name] for name in terminal}
        silent = set(range(len(self.states))) - {numbers[0] for numbers in self.numbered}
        misspelt = set(filter(self._resembles_another, silent)) if len(silent) <= 100 else set()
        for row, (_, _, after) in zip(self.rows, self.numbered, strict=True):
            goes_on = not row.terminated and (row.terminated is False or after in misspelt)
            if after in silent and after not in listed and goes_on:
                raise ValueError(
                    f"{row.place}: state {row.next_state} has no transitions of its own; "
                    "check its spelling, or mark the row as terminated"
                )
        _, _, _, _, chance, reward, ends, reward_sd = zip(*self.rows, strict=True)
        state, action, after_state = zip(*self.numbered, strict=True)
        return FiniteMDP.from_outcomes(
            len(self.states),
            len(self.actions),
            Outcomes(state, action, after_state, chance, reward, [*map(bool, ends)], reward_sd),
            terminal=sorted(silent | listed),
            state_names=self.states.unless_plain(),
            action_names=self.actions.unless_plain(),
            **details,
        )


def named_rows(mdp: FiniteMDP) -> list[list[Any]]:
    """The values of `Row`, but for its place, for each outcome of `mdp`."""
    names = [written_name(mdp, state) for state in range(mdp.states)]
    spread = [0.0] * len(mdp.reward) if mdp.reward_sd is None else mdp.reward_sd.tolist()
    columns = (mdp.row, mdp.next_state, mdp.probability, mdp.reward, mdp.terminated)
    return [
        [names[row // mdp.actions], mdp.action_name(row % mdp.actions), names[after], *rest]
        for row, after, *rest in zip(*(column.tolist() for column in columns), spread, strict=True)
    ]


def written_name(mdp: FiniteMDP, state: int) -> str:
    return str(state) if mdp.state_names is None else mdp.state_names[state]
