"""The command line: a thin shell over the Python API. Commands import what they need when they run."""

import gc
import importlib
import io
import sys
from typing import Annotated

import typer

from layerplan.cli.signals import CANNOT_WORK, ending_cleanly
from layerplan.core.errors import InputError, SolverCrashError

BAD_INPUT = 2
"""The exit status for a mistake in a file or an argument."""
GROUPS = (
    "scheduling",
    "sweeping",
    "selection",
    "mapping",
    "simulating",
    "results",
    "workbench",
    "importing",
    "schemas",
    "running",
    "governing",
    "compressing",
)
"""The modules in `commands`, in the order in which the help lists their commands."""

# Plain help, since drawing it with Rich would double the time that it takes.
app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
for name in GROUPS:
    module = importlib.import_module(f"layerplan.cli.commands.{name}")
    for command in module.COMMANDS:
        # A module's optional `SETTINGS` maps a command to its Click context settings.
        app.command(context_settings=getattr(module, "SETTINGS", {}).get(command))(command)


def _print_version(asked: bool) -> None:
    if asked:
        import layerplan

        print(f"layerplan {layerplan.__version__}")
        raise typer.Exit


@app.callback()
def _layerplan(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Fit several neural networks onto one edge board, and prove that they meet their deadlines.

    Exit status: 0 an answer; 1 none, or a failed check; 2 bad input or usage, or a crashed solver.
    """


def main() -> None:
    """Run the command in `sys.argv`. A user's mistake or a crashed solver ends it with one line and status 2."""
    gc.set_threshold(200_000)  # by default, importing numba alone would run the garbage collector hundreds of times
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with ending_cleanly():
        try:
            app(prog_name="layerplan")
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(BAD_INPUT)
        except SolverCrashError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(CANNOT_WORK)
        finally:
            gc.freeze()  # spares a last collection on the way out
