"""Settings that people write among the titles and notes of a text file, as in `gamma = 0.9`."""

import re
from collections.abc import Collection

from rl_triad.settings.names import find

SEPARATORS = " \t,;|"

_SETTING = re.compile(r"([A-Za-zγ][\w -]*?)\s*=[ \t,;]*(.+?)(?:\s+#.*)?")
_LOOSE_SETTING = re.compile(r"([A-Za-zγ][A-Za-z_ -]*?)[ \t,;:|]+([-+−.\d]\S*|[a-z]+)(?:\s+#.*)?")
_MENTION = re.compile(
    r"(\w+(?: factor)?)(?:\s*[=:]\s*|\s+(?:of\s+|is\s+)?(?=[-−]?\d*[.,]\d))[-−.]?\d"
)
_SYNONYMS = dict.fromkeys(("discount", "discount factor", "γ"), "gamma")


def spelled(name: str) -> str:
    return _SYNONYMS.get(find(name, _SYNONYMS) or "", name)


def find_setting(
    line: str, known: Collection[str], words: Collection[str] = ()
) -> tuple[str, str] | None:
    """With no equals sign, only a `known` name with a number, or one of `words`, is no title."""
    if len(line := line.replace('"', "").strip(SEPARATORS)) > 200:
        return None
    if found := _SETTING.fullmatch(line):
        return spelled(found[1]), found[2]
    if (found := _LOOSE_SETTING.fullmatch(line)) and find(spelled(found[1]), known):
        return (
            None if found[2].isalpha() and found[2] not in words else (spelled(found[1]), found[2])
        )
    return None


def check_note(line: str, known: Collection[str]) -> None:
    """A title or note is passed over, so it must not seem to hold a setting."""
    for mention in _MENTION.finditer(line[:1000]):
        if name := find(spelled(mention[1]), known):
            raise ValueError(
                f"this note seems to set {name}; write {name} = ... on a line of its own, "
                "or reword the note"
            )
