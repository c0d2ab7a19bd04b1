"""Notes, exclusions and approvals. Each is one small JSON file, which is never changed."""

from abc import abstractmethod
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import Field

from tokenpace.files import write_whole
from tokenpace.history.stored_json import decode_stored
from tokenpace.records import Record, RecordId, new_id

SMALL_FILE_FORMAT = 1


class SmallFile(Record):
    format: int = SMALL_FILE_FORMAT
    id: RecordId = Field(default_factory=lambda: new_id(datetime.now(UTC)))

    @staticmethod
    @abstractmethod
    def folder(data_dir: Path) -> Path: ...

    def save(self, data_dir: Path) -> None:
        path = self.folder(data_dir) / f"{self.id}.json"
        write_whole(path, self.model_dump_json(indent=1).encode(), durable=True)

    @classmethod
    def load_all(cls, data_dir: Path) -> list[Self]:
        """In the order in which they were made."""
        paths = cls.folder(data_dir).glob("*.json")
        records = (decode_stored(cls, p, p.read_bytes(), SMALL_FILE_FORMAT) for p in paths)
        by_id = {record.id: record for record in records}
        return [by_id[name] for name in sorted(by_id)]
