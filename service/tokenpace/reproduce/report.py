"""A comparison in words and table rows, for the terminal and for the one-file report."""

from collections.abc import Iterator
from typing import NamedTuple

import jinja2
import orjson

from tokenpace.analysis import agreement
from tokenpace.analysis.published import Json
from tokenpace.config.site import SiteConfig
from tokenpace.failures import KINDS
from tokenpace.files import shipped
from tokenpace.flags import FLAG_ADVICE
from tokenpace.records import Run
from tokenpace.site import brand
from tokenpace.site.text.language import Language
from tokenpace.snapshots.formats import public_run

_MEANINGS = {
    "consistent": "Every judged figure is within {tolerance} of the published one.",
    "different": "A figure is more than {tolerance} from the published one, and further than the "
    "spread between runs explains.",
    "inconclusive": "These samples neither confirm the published figures to within {tolerance} "
    "nor contradict them.",
}


class TableRow(NamedTuple):
    name: str
    side: str
    published: str
    yours: str
    change: str = ""
    verdict: str = ""
    reason: str = ""


def meaning(result: Json) -> str:
    return _MEANINGS[result["verdict"]].format(tolerance=f"{100 * result['tolerance']:g}%")


def table_rows(result: Json) -> Iterator[TableRow]:
    language = Language("en")

    def shown(metric: str, figure: Json | None) -> str:
        if figure and figure["p50"] is not None:
            return f"{language.figure(metric, figure['p50'])} (n={figure['n']})"
        return "not reported" if figure and figure["withheld"] == "not_reported" else "withheld"

    for figure in result["figures"]:
        metric, change = figure["metric"], figure["change"]
        yield TableRow(
            language(f"metric.{metric}"),
            figure["side"],
            shown(metric, figure["published"]),
            shown(metric, figure["yours"]),
            "" if change is None else f"{change:+.1%}",
            figure["verdict"] or "",
            figure["reason"] or "",
        )
    names = {"round_trip_ms": "Round trip (TCP)", "outside_server_ms": "TTFT outside the server"}
    for key, name in names.items():
        values = [result[party][key] for party in ("published", "yours")]
        cells = ["unknown" if value is None else f"{value:,.1f} ms" for value in values]
        yield TableRow(name, "network", *cells)


def remarks(result: Json) -> Iterator[str]:
    yield from result["notes"]
    if any(
        f["side"] == "client" and f["verdict"] and "_ms" in f["metric"] for f in result["figures"]
    ):
        yield "The change of a client-side time leaves out what the longer or shorter way explains."
    for kind, count in result["errors"].items():
        yield f"{kind} × {count}: {KINDS[kind].advice}"
    for flag, count in result["flags"].items():
        yield f"{flag} × {count}: {FLAG_ADVICE[flag]}"


def render_report(result: Json, runs: list[Run]) -> bytes:
    """It is made to be sent, so it holds no error text, which may name the account."""
    templates = shipped("site_templates")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(templates), autoescape=True, undefined=jinja2.StrictUndefined
    )
    shared = {
        key: value for key, value in result.items() if key not in ("error_messages", "report")
    }
    page = environment.get_template("report.html").render(
        result=result,
        meaning=meaning(result),
        rows=list(table_rows(result)),
        remarks=list(remarks(result)),
        rule=agreement,
        accents=brand.accents(SiteConfig()),
        data=shared | {"runs": [orjson.loads(public_run(run)) for run in runs]},
    )
    return page.encode()
