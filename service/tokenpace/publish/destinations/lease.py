"""A lock in a bucket, made of conditional writes. It expires if its holder dies."""

import secrets
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError

from tokenpace.datadir import DataDir
from tokenpace.errors import TokenpaceError
from tokenpace.files import read_if_there, sha256, write_whole
from tokenpace.publish.destinations import base
from tokenpace.publish.destinations.s3_errors import means_absent, status_of

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

LEASE = "data/publish.lock"
# This is long enough for an upload that began just before a renewal was due, with all its retries.
EXPIRES_AFTER_S = 300.0
RENEW_AFTER_S = 30.0
_POLL_S = 0.5


class _LeaseState(NamedTuple):
    holder: bytes
    etag: str
    age_s: float


class Lease:
    def __init__(self, client: "S3Client", bucket: str, key: str, data_dir: Path) -> None:
        self._client, self._bucket, self._key = client, bucket, key
        self._holder = _publisher_id(data_dir)
        self._renewed = 0.0
        self._renewing = threading.Lock()

    def take(self) -> None:
        deadline = time.monotonic() + base.LOCK_WAIT_S
        while True:
            held = self._read()
            # We hold data_dir's lock, so a killed process left any lease in our name.
            free = held is None or held.holder == self._holder or held.age_s > EXPIRES_AFTER_S
            if free and self._write_if_unchanged(held):
                return
            if time.monotonic() > deadline:
                raise TokenpaceError(
                    f"Another tokenpace is publishing to s3://{self._bucket}. Try again. If it "
                    f"has died, its lock expires after {EXPIRES_AFTER_S / 60:g} minutes."
                )
            time.sleep(_POLL_S)

    def renew_if_due(self) -> None:
        with self._renewing:
            # This uses the wall clock, since a monotonic one stops while the machine sleeps.
            if abs(time.time() - self._renewed) < RENEW_AFTER_S:
                return
            held = self._read()
            if not (held and held.holder == self._holder and self._write_if_unchanged(held)):
                raise TokenpaceError(
                    "Another tokenpace took over publishing, so this one stopped. Try again."
                )

    def release(self) -> None:
        # If this fails, our next publish takes the lease over, and for others it expires.
        with suppress(ClientError, BotoCoreError, TokenpaceError):
            self.renew_if_due()
            self._client.delete_object(Bucket=self._bucket, Key=self._key)

    def _read(self) -> _LeaseState | None:
        try:
            found = self._client.get_object(Bucket=self._bucket, Key=self._key)
        except ClientError as error:
            if means_absent(error):
                return None
            raise
        # Both times come from the store, so a wrong clock here does not matter.
        date = found["ResponseMetadata"]["HTTPHeaders"].get("date")
        now = parsedate_to_datetime(date) if date else datetime.now(UTC)
        age = now - found.get("LastModified", now)
        holder = found["Body"].read(1_000).partition(b"\n")[0]
        return _LeaseState(holder, found.get("ETag", ""), age.total_seconds())

    def _write_if_unchanged(self, held: _LeaseState | None) -> bool:
        """Writes our name, unless someone else has written since `held` was read."""
        began = time.time()
        # The body differs each time, since an equal one would keep its ETag and hide a renewal.
        body = b"%s\n%s\n" % (self._holder, secrets.token_hex(8).encode())
        if held is None:
            written = self._put(body, IfNoneMatch="*")
        else:
            written = self._put(body, IfMatch=held.etag)
            # DigitalOcean Spaces and some Ceph stores match an ETag only without its quotes.
            if not written and (current := self._read()) and current.etag == held.etag:
                written = self._put(body, IfMatch=held.etag.strip('"'))
        if not written:
            return False
        self._renewed = began
        # Some stores refuse or ignore conditions. There, reading back narrows the race.
        after = self._read()
        return after is None or after.holder == self._holder

    def _put(self, body: bytes, **condition: Any) -> bool:
        """Returns False if the condition does not hold."""
        try:
            self._client.put_object(
                Bucket=self._bucket,
                Key=self._key,
                Body=body,
                ContentMD5=base.content_md5(body),
                ContentType="text/plain",
                CacheControl="no-store",
                **condition,
            )
        except ClientError as error:
            status = status_of(error)
            if status in (409, 412) or (status == 404 and "IfMatch" in condition):
                return False
            if status == 501 and condition:  # the store has no conditional writes
                return self._put(body)
            raise
        return True


def _publisher_id(data_dir: Path) -> bytes:
    """A name that survives a restart, and differs for a copy of the folder at another path."""
    file = DataDir(data_dir).publisher_id
    if not (token := read_if_there(file)):
        write_whole(file, token := secrets.token_hex(16).encode(), durable=True)
    return sha256(token + bytes(data_dir.resolve()))[:32].encode()
