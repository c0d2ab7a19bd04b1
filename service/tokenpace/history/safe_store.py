"""Stores finished runs even when the disk has filled up meanwhile."""

import os
from pathlib import Path

from tokenpace.errors import TokenpaceError
from tokenpace.files import write_whole
from tokenpace.history.run_files import RunFiles
from tokenpace.records import Run

RESERVE_BYTES = 2 * 2**20  # a run of some 10,000 requests


class SafeStore:
    def __init__(self, data_dir: Path) -> None:
        self._files, self._reserve = RunFiles(data_dir), data_dir / "locks" / "reserve"
        self._unsaved: list[Run] = []

    def make_ready(self) -> None:
        """Raises TokenpaceError while a new run could not be stored, so that none is paid for."""
        try:
            self._flush()
            if not self._reserve.exists():  # at random, or a file system might compress it
                write_whole(self._reserve, os.urandom(RESERVE_BYTES), durable=True)
        except OSError as error:
            raise TokenpaceError(
                f"Runs cannot be stored, so none is made: {error}. Free some disk space."
            ) from None

    def save(self, run: Run) -> None:
        """If it raises OSError, the run waits in memory for `make_ready`."""
        self._unsaved.append(run)
        try:
            self._flush()
        except OSError:
            self._reserve.unlink(missing_ok=True)
            self._flush()

    def _flush(self) -> None:
        while self._unsaved:
            self._files.save(self._unsaved[0])
            del self._unsaved[0]
