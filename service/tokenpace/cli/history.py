"""`export` and `note`."""

import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    ConfigFile,
    Targets,
    known_targets,
    moment,
    open_config,
    public_text,
)
from tokenpace.errors import UsageError
from tokenpace.files import replacing

_FORMATS: dict[str, Literal["jsonl", "parquet"]] = {".jsonl": "jsonl", ".parquet": "parquet"}


def export(
    config_file: ConfigFile = DEFAULT_CONFIG,
    form: Annotated[
        Literal["csv", "jsonl", "parquet"] | None,
        typer.Option("--format", help="By default that of --out, or else csv."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default standard output.")
    ] = None,
    targets: Targets = None,
    warmups: Annotated[bool, typer.Option("--warmups", help="Include warm-up requests.")] = False,
) -> None:
    """Write the history out, a row a request."""
    from tokenpace.history import export as exporting
    from tokenpace.history.database import open_history

    config = open_config(config_file)
    chosen = known_targets(config, targets)
    form = form or _FORMATS.get(out.suffix.lower() if out else "", "csv")
    if form == "parquet" and not out and sys.stdout.isatty():
        raise UsageError("Parquet is binary. Pass --out FILE.")
    if out and out.is_dir():
        raise UsageError(f"--out {out} is a folder. Name a file.")
    # Through a file, so that a slow reader of the output does not keep the database locked.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export")
        with open_history(config.data_dir) as database:
            count = exporting.export(config, database, path, form, chosen, warmups=warmups)
        if out and (out.is_file() or not out.exists()) and not out.is_symlink():
            with replacing(out) as scratch:
                shutil.copyfile(path, scratch)
        else:  # standard output, or a link, pipe or device, which must not be replaced
            opened = out.open("wb") if out else nullcontext(sys.stdout.buffer)
            with path.open("rb") as source, opened as sink:
                shutil.copyfileobj(source, sink)
                sink.flush()
    if out:
        print(f"Wrote {count:,} rows to {out}", file=sys.stderr)


def note(
    text: Annotated[
        str | None, typer.Argument(help="What happened. Without it, the notes are listed.")
    ] = None,
    config_file: ConfigFile = DEFAULT_CONFIG,
    date: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it happened. By default now.")
    ] = None,
    targets: Targets = None,
    remove: Annotated[str | None, typer.Option(metavar="ID", help="Take a note back.")] = None,
) -> None:
    """Put a dated, public note on the trend charts."""
    from tokenpace.history.notes import Note, load_notes

    config = open_config(config_file)
    notes = load_notes(config.data_dir)
    if remove:
        if remove not in [note.id for note in notes]:
            raise UsageError(f"There is no note {remove!r}. `tokenpace note` lists them.")
        Note(time=moment(None, ""), text="", retracts=remove).save(config.data_dir)
        print("Took the note back. The next build leaves it out.")
    elif text is None:
        for old in notes:
            print(f"{old.id}  {old.time:%Y-%m-%d}  {','.join(old.targets) or 'all'}  {old.text}")
    else:
        text = public_text(text, "A note")
        new = Note(time=moment(date, "--date"), text=text, targets=known_targets(config, targets))
        new.save(config.data_dir)
        print(f"Saved note {new.id}. Builds show it from {new.time:%Y-%m-%d} on.")
