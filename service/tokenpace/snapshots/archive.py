"""Our own copy of every published snapshot, laid out as on the site."""

from contextlib import suppress
from pathlib import Path

from tokenpace.datadir import DataDir
from tokenpace.files import read_if_there, sha256, write_whole
from tokenpace.logs import log
from tokenpace.snapshots import formats
from tokenpace.snapshots.formats import BadFileError, Listing, Manifest, Read, SnapshotRef


class Archive:
    def __init__(self, data_dir: Path) -> None:
        self.root = DataDir(data_dir).archive

    def read(self, path: str) -> bytes | None:
        return read_if_there(self.root / path)

    def listed(self) -> list[SnapshotRef]:
        try:
            return formats.read_listing(self.read)
        except BadFileError as error:
            problem = f"{error.problem}. Or move it aside, and the next publish fetches it"
            raise BadFileError(str(self.root / error.path), problem) from None

    def manifest(self, listed: SnapshotRef) -> Manifest | None:
        with suppress(BadFileError):
            return formats.read_manifest(self.read, listed)
        return None

    def sync_from(self, read: Read) -> None:
        """Adopts the list of snapshots that `read` gives, and copies those that we lack."""
        theirs, ours = formats.read_listing(read), set(self.listed())
        for listed in theirs:
            if listed not in ours:
                self._copy(read, listed)
        # The list comes last, so that it names only whole snapshots.
        self._write(formats.LISTING, formats.encode(Listing(snapshots=theirs)))

    def _copy(self, read: Read, listed: SnapshotRef) -> None:
        self._write(formats.folder_of(listed.id) + formats.NOTICE_STYLE, formats.UNCORRECTED)
        self._fetch(read, formats.manifest_path(listed.id), listed.sha256)
        manifest = self.manifest(listed)
        for path, digest in manifest.hashes.items() if manifest else ():
            self._fetch(read, path, digest)

    def _fetch(self, read: Read, path: str, digest: str) -> None:
        if (present := self.read(path)) is not None and sha256(present) == digest:
            return
        try:
            self._write(path, formats.read_hashed(read, path, digest))
        except BadFileError as error:  # a damaged old snapshot must not block new ones
            log.warning("a published snapshot is damaged", reason=str(error))

    def _write(self, path: str, content: bytes) -> None:
        write_whole(self.root / path, content, durable=True)
