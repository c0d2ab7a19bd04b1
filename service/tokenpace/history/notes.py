"""Dated notes for the trend charts, a small file each."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from tokenpace.errors import TokenpaceError
from tokenpace.files import write_whole
from tokenpace.records import Id, Moment, Record, new_id


class Note(Record):
    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: new_id(datetime.now(UTC)))
    time: Moment  # what the note is about
    text: str
    targets: list[Id] = Field([])  # none means all
    retracts: str | None = None  # history is only appended to, so a note takes a note back


def save_note(data_dir: Path, note: Note) -> None:
    path = data_dir / "notes" / f"{note.id}.json"
    write_whole(path, note.model_dump_json(indent=1).encode(), durable=True)


def load_notes(data_dir: Path) -> list[Note]:
    """The notes that stand, oldest first."""
    notes = []
    for path in (data_dir / "notes").glob("*.json"):
        try:
            notes.append(Note.model_validate_json(path.read_bytes()))
        except ValidationError:
            raise TokenpaceError(
                f"{path} is damaged or from a newer tokenpace. Upgrade, or move it aside."
            ) from None
    retracted = {note.retracts for note in notes}
    standing = [note for note in notes if not note.retracts and note.id not in retracted]
    return sorted(standing, key=lambda note: (note.time, note.id))
