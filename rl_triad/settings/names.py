"""Looking things up by name, ignoring letter case and dashes."""

import difflib
import re
from collections.abc import Iterable


def folded(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).casefold()


def find(name: str, known: Iterable[str]) -> str | None:
    return next((option for option in known if folded(option) == folded(name)), None)


def lookup(name: str, known: Iterable[str], what: str) -> str:
    """The known spelling of `name`, or an error that suggests one."""
    known = list(known)
    found = find(str(name), known)
    if found is None:
        raise ValueError(unknown(str(name), known, what))
    return found


def unknown(name: str, known: Iterable[str], what: str) -> str:
    options = {folded(option): option for option in known}
    close = difflib.get_close_matches(folded(name[:100]), options, n=1)
    if close:
        return f"unknown {what} {name[:100]!r}; did you mean {options[close[0]]!r}?"
    return f"unknown {what} {name[:100]!r}; choose from: {', '.join(options.values()) or 'none'}"
