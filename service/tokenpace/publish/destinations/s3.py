"""S3, or a store that is compatible with it, as the destination."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from tokenpace.config.locations import Location
from tokenpace.errors import TokenpaceError
from tokenpace.publish.destinations.base import cache_control, content_md5, content_type
from tokenpace.publish.destinations.lease import LEASE, Lease
from tokenpace.publish.destinations.s3_errors import advice_for, means_absent, status_of
from tokenpace.text import printable

# We store our own hash, since an ETag is not an MD5 under KMS encryption.
_HASH_FIELD = "tokenpace-sha256"
# These stores serve a public bucket from another host, and refuse every unsigned S3 request.
SIGNED_ONLY_HOSTS = (".r2.cloudflarestorage.com",)


class Bucket:
    def __init__(self, settings: Location) -> None:
        self._name = settings.to
        self._bucket, _, prefix = settings.to.removeprefix("s3://").partition("/")
        self._prefix = "".join(f"{part}/" for part in prefix.split("/") if part)
        self._lease: Lease | None = None
        config = Config(
            connect_timeout=10,
            read_timeout=30,
            retries={"total_max_attempts": 3, "mode": "standard"},
            # The default trailing checksum makes a chunked body, which other stores refuse or keep.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        with self._explain_errors("connect to"):
            self._client = boto3.Session().client(
                "s3", endpoint_url=settings.endpoint_url, region_name=settings.region, config=config
            )
        self._host = urlsplit(self._client.meta.endpoint_url).hostname or ""

    def has_content(self, path: str, content: bytes) -> bool | None:
        with self._explain_errors("read from", absent_is_fine=True):
            head = self._client.head_object(Bucket=self._bucket, Key=self._prefix + path)
            metadata = {name.lower(): value for name, value in head["Metadata"].items()}
            if _HASH_FIELD not in metadata:  # someone may have copied the site here
                return head.get("ContentLength") == len(content) and self.read(path) == content
            return metadata[_HASH_FIELD] == hashlib.sha256(content).hexdigest()
        return None

    def read(self, path: str) -> bytes | None:
        with self._explain_errors("read from", absent_is_fine=True):
            found = self._client.get_object(Bucket=self._bucket, Key=self._prefix + path)
            return found["Body"].read()
        return None

    def write(self, path: str, content: bytes) -> None:
        with self._explain_errors(f"upload {path} to"):
            self._renew()
            self._client.put_object(
                Bucket=self._bucket,
                Key=self._prefix + path,
                Body=content,
                ContentMD5=content_md5(content),
                ContentType=content_type(path),
                CacheControl=cache_control(path),
                Metadata={_HASH_FIELD: hashlib.sha256(content).hexdigest()},
            )

    def remove(self, path: str) -> None:
        with self._explain_errors(f"remove {path} from"):
            self._renew()
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + path)

    def listing(self) -> dict[str, int]:
        with self._explain_errors("list"):
            pages = self._client.get_paginator("list_objects_v2")
            return {
                found["Key"].removeprefix(self._prefix): found["Size"]
                for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix)
                for found in page.get("Contents", [])
                if not found["Key"].endswith("/")
            }

    def is_public(self, path: str) -> bool | None:
        if self._host.endswith(SIGNED_ONLY_HOSTS):
            return None
        own, unsigned = self._client.meta, Config(signature_version=UNSIGNED)
        anonymous = boto3.Session().client(
            "s3", own.region_name, endpoint_url=own.endpoint_url, config=own.config.merge(unsigned)
        )
        with self._explain_errors("reach"):
            try:
                anonymous.head_object(Bucket=self._bucket, Key=self._prefix + path)
            except ClientError as error:
                return False if status_of(error) in (401, 403, 404) else None
        return True

    def is_same_bucket(self, other: "Bucket") -> bool:
        return (self._host, self._bucket) == (other._host, other._bucket)

    @contextmanager
    def locked(self, data_dir: Path) -> Iterator[None]:
        lease = Lease(self._client, self._bucket, self._prefix + LEASE, data_dir)
        with self._explain_errors("take the lock in"):
            lease.take()
        self._lease = lease
        try:
            yield
        finally:
            self._lease = None
            lease.release()

    def _renew(self) -> None:
        if self._lease:
            self._lease.renew_if_due()

    @contextmanager
    def _explain_errors(self, action: str, *, absent_is_fine: bool = False) -> Iterator[None]:
        try:
            yield
        except NoCredentialsError:
            raise TokenpaceError(
                f"No AWS credentials were found for {self._name}. "
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use a profile or role."
            ) from None
        except (ClientError, BotoCoreError, ValueError) as error:
            if absent_is_fine and isinstance(error, ClientError) and means_absent(error):
                return
            raise TokenpaceError(
                f"Cannot {action} {self._name}: {printable(str(error)).rstrip('.')}. "
                + advice_for(error)
            ) from None
