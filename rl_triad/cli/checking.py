"""The `check` command."""

from rl_triad.cli.output import Json, show, show_json


def check(what: str, /, *, json: Json = False) -> int:
    """Test your own agent or problem for the usual faults.

    Parameters
    ----------
    what
        Such as my.py:MyAgent, 'my.py:MyAgent(alpha=0.1)' or my.py:MyProblem.
    """
    from rl_triad import checking
    from rl_triad.settings.text import aligned

    findings = checking.check(what)
    if json:
        show_json([finding._asdict() for finding in findings])
    else:
        show(aligned([["check", "", ""], *map(list, findings)], left=(0, 1, 2)))
    return int(any(finding.verdict == "FAIL" for finding in findings))
