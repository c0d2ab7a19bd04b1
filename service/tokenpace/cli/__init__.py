"""The command line. Commands parse, call and print, and import what is slow only when run."""

import os
import sys
from typing import Annotated

import typer

from tokenpace import __version__
from tokenpace.cli import (
    backup,
    chat,
    check,
    compare,
    drift,
    estimate,
    exclude,
    history,
    importing,
    measure,
    operate,
    publish,
    reproduce,
    start,
    status,
    sweep,
    verify,
)
from tokenpace.errors import TokenpaceError
from tokenpace.text import printable

app = typer.Typer(
    help="Measures LLM APIs on a schedule and publishes a dated performance page.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can show local variables, and so keys
    context_settings={"help_option_names": ["--help", "-h"]},
)

_COMMANDS = {
    "Start": (start.demo, start.init, check.check, start.simulate),
    "Measure now, with no config": (measure.measure, sweep.sweep, chat.chat, estimate.estimate),
    "Operate": (
        *(operate.run, operate.serve, status.status, publish.build, publish.publish),
        *(backup.backup, backup.restore),
    ),
    "History": (
        importing.import_,
        history.export,
        drift.drift,
        compare.compare,
        history.note,
        exclude.exclude,
    ),
    "Check a published number": (verify.verify, reproduce.reproduce),
}
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(_command.__name__.rstrip("_"), rich_help_panel=_panel)(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"tokenpace {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads would spin
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a model's name must not crash an ASCII terminal
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="tokenpace")
    except TokenpaceError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(f"{error}. Check the path, its permissions and the free disk space.", 1)


def _fail(message: str, code: int) -> None:
    for line in message.splitlines():
        print(f"Error: {printable(line)}", file=sys.stderr)
    sys.exit(code)
