"""`tokenpace note`."""

from typing import Annotated

import typer

from tokenpace.cli.options import DEFAULT_CONFIG, ConfigFile, Targets, open_project


def note(
    text: Annotated[
        str | None, typer.Argument(help="What happened. Without it, the notes are listed.")
    ] = None,
    config_file: ConfigFile = DEFAULT_CONFIG,
    date: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it happened. By default now.")
    ] = None,
    targets: Targets = None,
    remove: Annotated[str | None, typer.Option(metavar="ID", help="Remove a note.")] = None,
) -> None:
    """Put a dated, public note on the trend charts."""
    report = open_project(config_file).note(text, date=date, target=targets, remove=remove)
    if remove:
        print("Removed the note. The next build leaves it out.")
        return
    for one in report.to_dict()["notes"]:
        day = one["time"].partition("T")[0]
        if not report.id:
            print(f"{one['id']}  {day}  {','.join(one['targets']) or 'all'}  {one['text']}")
        elif one["id"] == report.id:
            print(f"Saved note {report.id}. Builds show it from {day} on.")
