"""Checks that a backup or an inbox is private, as far as its store shows that."""

from tokenpace.config.locations import Location
from tokenpace.errors import TokenpaceError
from tokenpace.publish.destinations.base import Destination


def require_private(
    store: Destination, path: str, location: Location, site: Location | None
) -> str | None:
    """Tests the file at `path`. Returns a warning if the store does not show who can read it."""
    is_public = store.is_public(path)
    if is_public:
        raise TokenpaceError(
            f"Anyone can read {location.to}, which is meant for private targets and error "
            "messages too. Use a private bucket."
        )
    if is_public is not None:
        return None
    if site and site.is_bucket and _is_in_bucket_of(store, site):
        raise TokenpaceError(
            f"{location.to} is in the bucket of the public site, and this store does not show "
            "which files are public. R2 makes a whole bucket public. Use another, private bucket."
        )
    return (
        f"It was not checked that {location.to} is private, since this store does not show it. "
        "On R2, make sure that the bucket has no r2.dev address and no custom domain."
    )


def _is_in_bucket_of(store: Destination, site: Location) -> bool:
    from tokenpace.publish.destinations.s3 import Bucket  # boto3 is slow to import

    return isinstance(store, Bucket) and store.is_same_bucket(Bucket(site))
