"""`Project.compare`."""

from tokenpace.analysis.json_values import Json, iso
from tokenpace.api._arguments import Time, as_of_time
from tokenpace.api._config import change_threshold
from tokenpace.api._reports import CompareReport
from tokenpace.config.model import Config
from tokenpace.history.database import open_history
from tokenpace.history.drift.comparison import ComparedFigure, ComparedSeries
from tokenpace.history.drift.comparison import compare as compare_series
from tokenpace.history.drift.selection import Selector
from tokenpace.history.periods import PeriodFigure
from tokenpace.history.queries import Queries
from tokenpace.metrics import column
from tokenpace.site.text.drift_words import warnings
from tokenpace.site.text.language import Language


def compare(
    config: Config,
    a: str,
    b: str,
    target: str | None,
    workload: str | None,
    vantage: str | None,
    threshold: float | str | None,
    as_of: Time | None,
) -> CompareReport:
    share = change_threshold(config, threshold)
    with open_history(config.data_dir) as database:
        queries = Queries(database, as_of_time(as_of))
        selector = Selector(config, queries, queries.all_series())
        baseline, other = (
            ComparedSeries(text, selector.select(text, target, workload, vantage))
            for text in (a, b)
        )
        comparison = compare_series(baseline, other, share)
    figures = [_figure_json(figure) for figure in comparison.figures]
    document = {
        "a": _series_json(baseline),
        "b": _series_json(other),
        "threshold": share,
        "figures": figures,
        "differences": [{"what": what, "a": x, "b": y} for what, x, y in comparison.differences],
        "warnings": list(warnings(comparison, Language("en"))),
    }
    verdicts = {figure["metric"]: figure["verdict"] for figure in figures}
    return CompareReport(verdicts=verdicts, _comparison=comparison, _document=document)


def _figure_json(figure: ComparedFigure) -> Json:
    return {
        "metric": column(figure.side, figure.metric),
        "side": figure.side,
        "a": _period_json(figure.periods[0]),
        "b": _period_json(figure.periods[1]),
        **vars(figure.change),
    }


def _period_json(figure: PeriodFigure) -> Json:
    return {
        "p50": figure.value,
        "p50_of_successes": figure.p50_of_successes,
        "withheld": figure.withheld,
        "n": figure.n,
        "caveats": figure.caveats,
    }


def _series_json(compared: ComparedSeries) -> Json:
    return {
        **vars(compared.series.trend),
        "method": compared.series.method.hash,
        "first_run": iso(compared.totals["first"]),
        "last_run": iso(compared.totals["last"]),
        "runs": compared.totals["runs"],
        "attempts": compared.totals["attempts"],
        "error_rate": compared.error_rate,
        "models": compared.models,
        "deployment": compared.facts,
    }
