"""`tokenpace verify`."""

from collections.abc import Iterator

from tokenpace import api
from tokenpace.cli.options import AsJson, Expect, SiteAddress, finish
from tokenpace.text import printable

_SHOWN_PROBLEMS = 30


def verify(site: SiteAddress, expect: Expect = None, as_json: AsJson = False) -> None:
    """Check a published snapshot's hashes, and recompute its figures from the raw samples."""
    finish(api.verify(site, expect=expect), _print_verification, as_json=as_json)


def _print_verification(report: "api.VerifyReport") -> None:
    for line in _lines(report):
        print(f"  {printable(line)}" if line.startswith("  ") else printable(line))


def _lines(report: "api.VerifyReport") -> Iterator[str]:
    document = report.to_dict()
    if report.snapshot:
        yield f"Snapshot {report._page}{' (simulated data)' if document['simulated'] else ''}"
        yield f"Manifest SHA-256 {document['manifest_sha256']}"
    if report.problems:
        yield f"FAILED, with {len(report.problems):,} problem(s):"
        yield from (f"  {problem}." for problem in report.problems[:_SHOWN_PROBLEMS])
        if report.problems[_SHOWN_PROBLEMS:]:
            yield "  --json lists them all."
        return
    yield from (f"  {figures}" for figures in report._figures)
    yield (
        "Verified: {files:,} files match their hashes, and the figures follow from "
        "{samples:,} sample(s) in {runs:,} run(s)."
    ).format(**document["checked"])
    yield "Only the index and the data are checked, and no other page, chart or badge."
    yield from document["notes"]
    for correction in document["corrections"]:
        day, targets = correction["time"].partition("T")[0], ", ".join(correction["targets"])
        yield f"CORRECTED on {day}, for {targets}: {correction['reason']}"
    yield (
        "It is the snapshot that the expected hash was taken from."
        if document["expected"]
        else "If samples, figures and hashes were all forged together, only a hash that you kept "
        "earlier can show it: pass it as --expect."
    )
