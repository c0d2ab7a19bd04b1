"""Stores that differ from plain S3."""

import pytest

from tests.support import stores
from tests.support.stores import store_that_refuses
from tokenpace.config.locations import Location
from tokenpace.errors import TokenpaceError
from tokenpace.publish.destinations import lease, open_location, s3
from tokenpace.publish.destinations.privacy import require_private


def at(endpoint, bucket_name, prefix="site"):
    return Location(to=f"s3://{bucket_name}/{prefix}", endpoint_url=endpoint)


@pytest.mark.parametrize(
    "refusal", [stores.quoted_etags, stores.conditional_writes, stores.uploads_without_checksum]
)
def test_the_lock_is_renewed_and_released(bucket, refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_AFTER_S", 0)
    with store_that_refuses(bucket.endpoint, refusal) as server:
        store = open_location(at(server.origin, bucket.name))
        with store.locked(tmp_path):
            first = store.read(lease.LEASE)
            store.write("index.html", b"hi")
            assert store.read(lease.LEASE) not in (first, None)
        assert store.listing() == {"index.html": 2}


def test_bare_etags_still_let_only_one_publisher_in(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRES_AFTER_S", -5)
    monkeypatch.setattr(lease, "RENEW_AFTER_S", 0)
    with store_that_refuses(bucket.endpoint, stores.quoted_etags) as server:
        old, new = (open_location(at(server.origin, bucket.name)) for _ in range(2))
        with old.locked(tmp_path / "old"), new.locked(tmp_path / "new"):
            with pytest.raises(TokenpaceError, match="took over"):
                old.write("index.html", b"old")
            new.write("index.html", b"new")
        assert new.read("index.html") == b"new"


@pytest.fixture(params=["by its host", "by its answer"])
def signed_only(request, bucket, monkeypatch):
    """The address of a store that does not show whether a bucket is public."""
    if request.param == "by its host":
        monkeypatch.setattr(s3, "SIGNED_ONLY_HOSTS", ("127.0.0.1",))
        bucket.client.delete_bucket_policy(Bucket=bucket.name)
        yield bucket.endpoint
    else:
        with store_that_refuses(bucket.endpoint, stores.unsigned_requests) as server:
            yield server.origin


def privacy_warning(location, site):
    store = open_location(location)
    store.write("file", b"private")
    return require_private(store, "file", location, site)


def test_privacy_that_cannot_be_checked_is_a_warning(bucket, signed_only, tmp_path):
    backup = at(signed_only, bucket.name, "backup")
    for site in (None, Location(to=str(tmp_path)), at(signed_only, "another")):
        assert "was not checked" in privacy_warning(backup, site)


def test_the_sites_own_bucket_is_refused_where_privacy_cannot_be_checked(bucket, signed_only):
    with pytest.raises(TokenpaceError, match="in the bucket of the public site"):
        privacy_warning(at(signed_only, bucket.name, "backup"), at(f"{signed_only}/", bucket.name))


def test_the_sites_own_bucket_may_hold_a_backup_that_is_seen_to_be_private(bucket):
    bucket.client.delete_bucket_policy(Bucket=bucket.name)
    site, backup = (at(bucket.endpoint, bucket.name, prefix) for prefix in ("site", "backup"))
    assert privacy_warning(backup, site) is None


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        ((403, "AccessDenied"), "lack that permission"),
        ((403, "RequestTimeTooSkewed"), "this machine's clock"),
        ((501, "NotImplemented"), "The store itself failed"),
    ],
)
def test_advice_fits_the_stores_error(bucket, refusal, advice):
    with store_that_refuses(bucket.endpoint, lambda request: refusal) as server:
        store = open_location(at(server.origin, bucket.name))
        with pytest.raises(TokenpaceError, match=advice):
            store.write("file", b"")
