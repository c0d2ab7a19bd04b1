"""Dated notes for the trend charts."""

from pathlib import Path

from pydantic import Field

from tokenpace.history.small_files import SmallFile
from tokenpace.records import Id, Moment


class Note(SmallFile):
    folder = "notes"

    time: Moment  # what the note is about
    text: str
    targets: list[Id] = Field([])  # none means all
    retracts: str | None = None  # history is only appended to, so a note takes a note back


def load_notes(data_dir: Path) -> list[Note]:
    """The notes that stand, oldest first."""
    notes = Note.load_all(data_dir)
    retracted = {note.retracts for note in notes}
    standing = [note for note in notes if not note.retracts and note.id not in retracted]
    return sorted(standing, key=lambda note: (note.time, note.id))
