"""Reading a rule: its own `learn` is called in plain Python, on forms in place of numbers.

Nothing is compiled. Where the rule branches, it is called again for each side.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from rl_triad.analysis.case import Case
from rl_triad.analysis.forms import ONE, Coefficient, Fork, Form, Symbol, Term, Terms, Unreadable
from rl_triad.analysis.reading import Reading, feature_rows
from rl_triad.analysis.transitions import Transitions
from rl_triad.approximation.linear import Stored
from rl_triad.compiled import Flags, Floats, Ints
from rl_triad.rules.actor import Actor
from rl_triad.rules.rule import Step
from rl_triad.rules.stand_ins import State, Twins

TINY = 2.0**-200
"""A step size at which terms in α² are lost beside those in α."""
MAX_CALLS = 2000

Changes = dict[Symbol, Terms]


class Subject(NamedTuple):
    """A rule, and what it is to be read on."""

    actor: Actor
    case: Case
    policies: dict[int, Floats]
    """The probabilities of each fixed policy that the rule may hold, by its `id`."""
    on_pairs: bool = False
    """The rule is for state values, and (state, action) pairs are to be its states."""

    @property
    def by_pair(self) -> bool:
        return self.on_pairs or self.actor.rule.needs_next_action


def read(subject: Subject, transitions: Transitions, alpha: float | None = None) -> Reading:
    """The rule's steps, over α. With no `alpha`, their limit as it falls to 0."""
    reader = _Reader(subject, transitions, alpha or TINY)
    rows, anything = np.arange(len(transitions)), np.ones(len(transitions), bool)
    changes = reader.read(rows, anything)
    lagged = _lagged(changes, len(rows))
    if reader.has_guessed:  # It tests its memory, and only now is it known what that holds.
        reader.lagged = dict(lagged)
        changes = reader.read(rows, anything)
        again = _lagged(changes, len(rows))
        if not all(np.array_equal(values, again.get(s, ())) for s, values in lagged.items()):
            raise Unreadable
        lagged = reader.lagged
    for symbol in [symbol for symbol in changes if symbol.kind == "weights"]:
        steps = {term: c / reader.alpha for term, c in changes[symbol].items()}
        sizes = {term: np.abs(c).max() for term, c in steps.items()}
        if not all(size < TINY**-0.75 for size in sizes.values()):
            raise Unreadable
        changes[symbol] = {term: c for term, c in steps.items() if sizes[term] > TINY**0.75}
    return Reading(subject.case, transitions, changes, lagged, reader.initial, reader.rates)


def _lagged(changes: Changes, count: int) -> dict[Symbol, Floats]:
    return {
        symbol: np.broadcast_to(terms.get(ONE, 0.0), count)
        for symbol, terms in changes.items()
        if symbol.kind == "memory" and terms.keys() <= {ONE}
    }


@dataclass
class _Reader:
    subject: Subject
    transitions: Transitions
    alpha: float
    lagged: dict[Symbol, Floats] | None = None
    has_guessed: bool = False
    calls: int = 0
    initial: list[Floats] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)

    def read(self, rows: Ints, last: Flags) -> Changes:
        """On these transitions, when the one before is among `last`."""
        self.calls += 1
        if self.calls > MAX_CALLS:
            raise Unreadable
        try:
            with np.errstate(all="ignore"):
                return _Branch(self, rows, last).changes()
        except Fork as fork:
            chosen, is_of_last = fork.chosen, fork.is_of_last
        except Exception as error:  # Whatever a stand-in lacks, the compiled rule may still do.
            raise Unreadable from error
        if not is_of_last:
            sides = self.read(rows[chosen], last), self.read(rows[~chosen], last)
            return {s: _interleaved(chosen, sides[0][s], sides[1][s]) for s in sides[0]}
        sides = self.read(rows, last & chosen), self.read(rows, last & ~chosen)
        tests = self._test(chosen), self._test(~chosen)
        return {s: _either(tests, sides[0][s], sides[1][s]) for s in sides[0]}

    def _test(self, holds: Flags) -> Symbol:
        assert self.lagged is not None
        for symbol, values in self.lagged.items():
            if symbol.kind == "before" and np.array_equal(values, holds):
                return symbol
        symbol = Symbol("before", len(self.lagged))
        self.lagged[symbol] = 1.0 * holds
        return symbol


def _interleaved(chosen: Flags, first: Terms, second: Terms) -> Terms:
    terms: Terms = {}
    for term in first | second:
        terms[term] = both = np.empty(len(chosen))
        both[chosen], both[~chosen] = first.get(term, 0.0), second.get(term, 0.0)
    return terms


def _either(tests: tuple[Symbol, Symbol], first: Terms, second: Terms) -> Terms:
    terms = {term: c for term, c in first.items() if np.all(c == second.get(term, 0.0))}
    return terms | {
        Term(tuple(sorted((*term.factors, test))), term.vector): c
        for test, side in zip(tests, (first, second), strict=True)
        for term, c in side.items()
        if term not in terms
    }


class _Branch:
    """One call of the rule, and the scope of its forms."""

    def __init__(self, reader: _Reader, rows: Ints, last: Flags) -> None:
        self.reader, self.last, self.case = reader, last, reader.subject.case
        every = reader.transitions
        self.t = every if len(rows) == len(every) else every.take(rows)
        self.zero = Form(self, {})

    def changes(self) -> Changes:
        reader, actor = self.reader, self.reader.subject.actor
        shown = cast(Stored, actor.values)
        twins = Twins(self.zero, reader.subject.policies, len(shown.store.snapshot()))
        twins.of(shown)  # So that these weights come first.
        twins.of(actor.rule).learn(self.step())
        if not twins.stores:
            raise Unreadable
        n = self.case.features.shape[1]
        reader.initial = [np.resize(store.initial, n) for store in twins.stores]
        rates = (np.max(self.zero.like(store.alpha).known) for store in twins.stores)
        reader.rates = [float(rate) / reader.alpha or 1.0 for rate in rates]
        steps = {Symbol("weights", k): store.change.terms for k, store in enumerate(twins.stores)}
        return steps | {s: self.zero.like(value()).terms for s, value in twins.memory.items()}

    def step(self) -> Step:
        t, case, chain = self.t, self.case, self.case.chain

        def known(values: Coefficient | Ints | Flags) -> Form:
            return self.zero.like(np.asarray(values, float))

        def at(setting: float | Floats, states: Ints) -> Coefficient:
            return setting[states] if isinstance(setting, np.ndarray) else setting

        now = State("now", t.state, known(t.action), not case.is_sampled)
        after = State("next", t.next_state, known(t.next_action), not case.is_sampled)
        action, chooser, chosen = now.action, t.state, t.action
        if on_pairs := self.reader.subject.on_pairs:  # What a pair chooses is the next action.
            now.takes_own_action = after.takes_own_action = True
            action, chooser, chosen = after.action, t.next_state, t.next_action
            now.policy_states = chooser
        rho = chain.target[chooser, chosen] / chain.behavior[chooser, chosen]
        make = cast(Callable[..., Step], Step)
        return make(
            now,
            action,
            known(t.reward),
            after,
            after.action,
            self.reader.alpha,
            known(np.where(t.terminated & on_pairs, 1.0, rho)),
            known(at(case.gamma, t.state) * ~t.first),
            known(at(case.lam, t.state)),
            known(at(case.gamma, t.next_state) * ~t.terminated),
            known(at(case.lam, t.next_state)),
            known(t.first),
            known(t.terminated),
            known(t.ended),
        )

    def inner(self, first: Symbol, second: Symbol) -> Floats:
        X = self.case.features
        left, right = (X[feature_rows(self.case, self.t, symbol)] for symbol in (first, second))
        return (left * right).sum(1)

    def recall(self, form: Form, test: Callable[[Floats], Flags]) -> bool:
        lagged = self.reader.lagged
        if lagged is None:
            self.reader.has_guessed = True
            return False
        values = np.zeros(len(self.last))
        for (factors, vector), c in form.terms.items():
            if vector or not lagged.keys() >= set(factors):
                raise Unreadable
            values += float(self.zero.like(c)) * np.prod([lagged[f] for f in factors], axis=0)
        holds = test(values)
        if holds[self.last].any() != holds[self.last].all():
            raise Fork(holds, is_of_last=True)
        return bool(holds[self.last].all())
