"""Notes, exclusions and approvals: a small JSON file each, which is never changed."""

from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, ValidationError

from tokenpace.errors import TokenpaceError
from tokenpace.files import write_whole
from tokenpace.records import Record, RecordId, new_id


class SmallFile(Record):
    folder: ClassVar[str]

    format: Literal[1] = 1
    id: RecordId = Field(default_factory=lambda: new_id(datetime.now(UTC)))

    def save(self, data_dir: Path) -> None:
        path = data_dir / self.folder / f"{self.id}.json"
        write_whole(path, self.model_dump_json(indent=1).encode(), durable=True)

    @classmethod
    def load_all(cls, data_dir: Path) -> list[Self]:
        """In the order in which they were made."""
        found = {}
        for path in (data_dir / cls.folder).glob("*.json"):
            try:
                record = cls.model_validate_json(path.read_bytes())
            except ValidationError:
                raise TokenpaceError(
                    f"{path} is damaged or from a newer tokenpace. Upgrade, or move it aside."
                ) from None
            found[record.id] = record
        return [found[name] for name in sorted(found)]
