"""The places that files are uploaded to: an S3 bucket or a folder."""

from pathlib import Path

from tokenpace.config.locations import Location
from tokenpace.publish.destinations.base import Destination
from tokenpace.publish.destinations.folder import Folder


def open_location(location: Location, *, durable: bool = False) -> Destination:
    if not location.is_bucket:
        return Folder(Path(location.to), durable=durable)
    from tokenpace.publish.destinations.s3 import Bucket  # boto3 is slow to import

    return Bucket(location)
