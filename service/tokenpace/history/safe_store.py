"""Stores finished runs even when the disk has filled up meanwhile."""

import os
from pathlib import Path

from tokenpace.datadir import DataDir
from tokenpace.errors import TokenpaceError
from tokenpace.files import write_whole
from tokenpace.history.run_files import RunFiles
from tokenpace.records import Run

RESERVE_BYTES = 2 * 2**20  # deleting this much makes room for a run of about 10,000 requests


class SafeStore:
    def __init__(self, data_dir: Path) -> None:
        self._files, self._reserve = RunFiles(data_dir), DataDir(data_dir).disk_reserve
        self._unsaved: list[Run] = []

    def make_ready(self) -> None:
        """Raises TokenpaceError if a new run could not be stored, before that run is paid for."""
        try:
            self._flush()
            if not self._reserve.exists():  # random bytes, which no file system can compress
                write_whole(self._reserve, os.urandom(RESERVE_BYTES), durable=True)
        except OSError as error:
            raise TokenpaceError(
                f"Runs cannot be stored, so nothing is measured: {error}. Free some disk space."
            ) from None

    def save(self, run: Run) -> None:
        """If this raises OSError, the run stays in memory, and `make_ready` saves it later."""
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
