"""Dated notes for the trend charts."""

from pathlib import Path

from pydantic import Field

from tokenpace.datadir import DataDir
from tokenpace.history.small_files import SmallFile
from tokenpace.records import Id, Moment


class Note(SmallFile):
    time: Moment  # when the event happened
    text: str
    targets: list[Id] = Field([])  # empty means all targets
    retracts: str | None = None  # the id of a note to remove, since no file is ever deleted

    @staticmethod
    def folder(data_dir: Path) -> Path:
        return DataDir(data_dir).notes


def load_notes(data_dir: Path) -> list[Note]:
    """The notes that were not removed, oldest first."""
    notes = Note.load_all(data_dir)
    retracted = {note.retracts for note in notes}
    current = [note for note in notes if not note.retracts and note.id not in retracted]
    return sorted(current, key=lambda note: (note.time, note.id))
