"""A folder as the destination."""

from contextlib import suppress
from pathlib import Path

from tokenpace.files import write_whole


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def holds(self, path: str, content: bytes) -> bool | None:
        present = self.read(path)
        return None if present is None else present == content

    def read(self, path: str) -> bytes | None:
        try:
            return (self._root / path).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, path: str, content: bytes) -> None:
        write_whole(self._root / path, content)

    def remove(self, path: str) -> None:
        (self._root / path).unlink(missing_ok=True)
        with suppress(OSError):  # folders go only once they are empty
            for parent in Path(path).parents[:-1]:
                (self._root / parent).rmdir()
