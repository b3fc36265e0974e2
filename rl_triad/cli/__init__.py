"""The `rl-triad` command. Each subcommand parses, calls the library and prints."""

import gc
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from rl_triad import __version__
from rl_triad.cli import checking, demos, diagnosing, listing, reporting, running, solving
from rl_triad.cli.output import complain

app = App(
    name="rl-triad",
    help="Run, solve and diagnose classic reinforcement learning problems.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_COMMANDS: dict[str, Callable[..., object]] = {
    "run": running.run,
    "summary": reporting.summary,
    "plot": reporting.plot,
    "compare": reporting.compare,
    "export": reporting.export,
    "solve": solving.solve,
    "diagnose": diagnosing.diagnose,
    "counterexample": diagnosing.counterexample,
    "estimate": diagnosing.estimate,
    "reproduce": demos.reproduce,
    "play": demos.play,
    "watch": demos.watch,
    "check": checking.check,
    "list": listing.show,
}
for _order, (_name, _command) in enumerate(_COMMANDS.items()):
    app.command(_command, name=_name, sort_key=_order)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0, or 1 if some of the work failed, or 2 after a mistake."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"note: {message}")
            return app(arguments, exit_on_error=False, print_error=False) or 0
    except BrokenPipeError:  # As when piped into `head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (CycloptsError, MemoryError, OSError, ValueError) as error:
        is_about_file = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if is_about_file else error  # type: ignore[union-attr]
        complain(f"rl-triad: {cause or 'out of memory'}")
        return 2
    except KeyboardInterrupt:
        complain("rl-triad: stopped")
        os._exit(130)  # A thread may be deep in the compiler, which cannot be unwound.


def console() -> int:
    """`main`, as a process of its own, which would spend a third of its time seeking garbage."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status
