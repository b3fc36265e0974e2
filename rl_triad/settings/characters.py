"""Text without the characters that a terminal, a file format or an encoding cannot take."""

import re
import sys
import unicodedata

_IN_ASCII = {"−": "-", "±": "+/-", "×": "x", "…": "...", "≤": "<=", "≥": ">=", "λ": "lambda"}


def printable(text: object) -> str:
    """Someone's text, without the characters that command a terminal or are illegal in XML."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "�", str(text))


def for_stdout(text: str) -> str:
    """`text`, with whatever standard output cannot encode spelled out in ASCII.

    Every report passes through this, since redirected output on Windows has no Greek.
    """
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = (char for char in set(text) if not char.encode(encoding, "ignore"))
    return text.translate({ord(char): _spelled(char) for char in lacking})


def _spelled(char: str) -> str:
    if char in _IN_ASCII:
        return _IN_ASCII[char]
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(char, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    return char.encode("ascii", "backslashreplace").decode()
