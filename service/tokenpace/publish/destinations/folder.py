"""A folder as the destination."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tokenpace.errors import TokenpaceError
from tokenpace.files import files_below, read_if_there, remove_below, write_whole
from tokenpace.publish.destinations import base

LOCK = ".tokenpace.lock"


class Folder:
    def __init__(self, root: Path, *, durable: bool = False) -> None:
        self._root, self._durable = root, durable

    def has_content(self, path: str, content: bytes) -> bool | None:
        present = self.read(path)
        return None if present is None else present == content

    def read(self, path: str) -> bytes | None:
        return read_if_there(self._root / path)

    def write(self, path: str, content: bytes) -> None:
        self._make_root()
        write_whole(self._root / path, content, durable=self._durable)

    def remove(self, path: str) -> None:
        remove_below(self._root, path)

    def listing(self) -> dict[str, int]:
        found = {}
        for path in files_below(self._root):
            with suppress(FileNotFoundError):  # another process's temporary file may vanish
                found[path] = (self._root / path).stat().st_size
        return found

    def is_public(self, path: str) -> bool:
        return False

    @contextmanager
    def locked(self, data_dir: Path) -> Iterator[None]:
        self._make_root()
        try:
            with FileLock(self._root / LOCK, timeout=base.LOCK_WAIT_S):
                yield
        except Timeout:
            raise TokenpaceError(f"Another tokenpace is publishing to {self._root}.") from None

    def _make_root(self) -> None:
        try:
            self._root.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise TokenpaceError(
                f"{self._root} cannot be used as a folder, since a file or a broken link is in "
                "its path. Choose another folder."
            ) from None
