"""Changes a published site as a forger would, with every hash redone."""

import json

from tokenpace.files import sha256
from tokenpace.snapshots.formats import run_path


def newest(site):
    return sorted(site.glob("snapshots/*Z"))[-1]


def forge(site, path, change):
    """`change` takes and gives the text of a file of the newest snapshot."""
    manifest_file, listing = newest(site) / "manifest.json", site / "data/snapshots.json"
    old, manifest = path.read_text("utf-8"), manifest_file.read_text()
    new = change(old)
    assert new != old
    before, after = sha256(old.encode()), sha256(new.encode())
    (site / run_path(after) if path.parent.name == "runs" else path).write_text(new, "utf-8")
    manifest_file.write_text(manifest.replace(before, after))
    hashes = sha256(manifest.encode()), sha256(manifest_file.read_bytes())
    listing.write_text(listing.read_text().replace(*hashes))


def editing(edit):
    def change(text):
        document = json.loads(text)
        edit(document)
        return json.dumps(document)

    return change
