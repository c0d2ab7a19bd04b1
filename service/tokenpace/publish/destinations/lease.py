"""A lock in a bucket, made of conditional writes. It lapses if its holder dies."""

import secrets
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError

from tokenpace.errors import TokenpaceError
from tokenpace.files import read_if_there, sha256, write_whole
from tokenpace.publish.destinations import base

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

LEASE = "data/publish.lock"
# A write that began just before a renewal was due ends, with its retries, well within this.
LAPSES_AFTER_S = 300.0
RENEW_AFTER_S = 30.0
_POLL_S = 0.5


class _Held(NamedTuple):
    holder: bytes
    etag: str
    age_s: float


def means_absent(error: ClientError) -> bool:
    """Without the right to list the bucket, a missing key answers 403."""
    code = error.response.get("Error", {}).get("Code")
    return _status(error) in (403, 404) and code in ("403", "404", "NoSuchKey", "AccessDenied")


def _status(error: ClientError) -> int | None:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")


class Lease:
    def __init__(self, client: "S3Client", bucket: str, key: str, data_dir: Path) -> None:
        self._client, self._bucket, self._key = client, bucket, key
        self._holder = _name_of(data_dir)
        self._renewed = 0.0
        self._renewing = threading.Lock()

    def take(self) -> None:
        deadline = time.monotonic() + base.LOCK_WAIT_S
        while True:
            held = self._look()
            # We hold data_dir's lock, so a lease in our own name is a killed forerunner's.
            free = held is None or held.holder == self._holder or held.age_s > LAPSES_AFTER_S
            if free and self._swap(held):
                return
            if time.monotonic() > deadline:
                raise TokenpaceError(
                    f"Another tokenpace is publishing to s3://{self._bucket}. Try again. If it "
                    f"has died, its lock lapses after {LAPSES_AFTER_S / 60:g} minutes."
                )
            time.sleep(_POLL_S)

    def renew_if_due(self) -> None:
        with self._renewing:
            # The wall clock, because a monotonic one stands still while the machine sleeps.
            if abs(time.time() - self._renewed) < RENEW_AFTER_S:
                return
            held = self._look()
            if not (held and held.holder == self._holder and self._swap(held)):
                raise TokenpaceError(
                    "Another tokenpace took over publishing, so this one stopped. Try again."
                )

    def give_back(self) -> None:
        # If this fails, our next publish takes the lease over, and for others it lapses.
        with suppress(ClientError, BotoCoreError, TokenpaceError):
            self.renew_if_due()
            self._client.delete_object(Bucket=self._bucket, Key=self._key)

    def _look(self) -> _Held | None:
        try:
            found = self._client.get_object(Bucket=self._bucket, Key=self._key)
        except ClientError as error:
            if means_absent(error):
                return None
            raise
        # Both times are the store's, so that our own clock has no say.
        date = found["ResponseMetadata"]["HTTPHeaders"].get("date")
        now = parsedate_to_datetime(date) if date else datetime.now(UTC)
        age = now - found.get("LastModified", now)
        holder = found["Body"].read(1_000).partition(b"\n")[0]
        return _Held(holder, found.get("ETag", ""), age.total_seconds())

    def _swap(self, held: _Held | None) -> bool:
        """Writes our name, unless someone has written since we looked."""
        began = time.time()
        # A new body each time, since the ETag of an equal one would hide a renewal.
        body = b"%s\n%s\n" % (self._holder, secrets.token_hex(8).encode())
        put: dict[str, Any] = {"Bucket": self._bucket, "Key": self._key, "Body": body}
        put |= {"ContentType": "text/plain", "CacheControl": "no-store"}
        condition: dict[str, Any] = {"IfMatch": held.etag} if held else {"IfNoneMatch": "*"}
        try:
            self._client.put_object(**put | condition)
        except ClientError as error:
            if _status(error) in (409, 412) or (held and _status(error) == 404):
                return False
            if _status(error) != 501:
                raise
            self._client.put_object(**put)
        self._renewed = began
        # Some stores refuse or ignore conditions. There, reading back narrows the race.
        after = self._look()
        return after is None or after.holder == self._holder


def _name_of(data_dir: Path) -> bytes:
    """The same after a restart, and another for a copy of the folder beside it."""
    file = data_dir / "publisher.id"
    if not (token := read_if_there(file)):
        write_whole(file, token := secrets.token_hex(16).encode(), durable=True)
    return sha256(token + bytes(data_dir.resolve()))[:32].encode()
