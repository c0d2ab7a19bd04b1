"""Sentences about changes, shared by the site and the terminal."""

from collections.abc import Iterator

from tokenpace.analysis.change import Change
from tokenpace.history.drift.comparison import Comparison
from tokenpace.history.drift.series import FoundShift
from tokenpace.records import Method
from tokenpace.site.text.language import Language
from tokenpace.site.text.methods import parameters


def interval(change: Change, language: Language) -> str:
    if change.low is None or change.high is None:
        return ""
    span = language(
        "drift.span", low=language.signed(change.low), high=language.signed(change.high)
    )
    return language("figure.interval", span=span)


def shift(found: FoundShift, language: Language) -> str:
    before, after = (
        language.figure(found.metric, v) for v in (found.shift.before, found.shift.after)
    )
    text = language(
        "drift.shift",
        metric=language(f"metric.{found.metric}"),
        side=language(f"side.{found.side}"),
        change=language.signed(found.shift.change),
        before=before,
        after=after,
    )
    renamed = [language(f"drift.{k}", old=old, new=new) for k, (old, new) in found.renamed.items()]
    return " ".join([text, *renamed])


def warnings(comparison: Comparison, language: Language) -> Iterator[str]:
    old, new = (
        parameters(p.series.method, language) for p in (comparison.baseline, comparison.other)
    )
    for what, baseline, other in comparison.differences:
        if what in Method.model_fields:
            name = language(f"parameter.{what}")
            was, now = (of.get(name, language("method.none")) for of in (old, new))
            yield language("compare.method", name=name, old=was, new=now)
        elif what == "origin":
            was, now = (language(f"origin.{origin}") for origin in (baseline, other))
            yield language("compare.origin", old=was, new=now)
        else:
            yield language(f"compare.{what}", old=baseline, new=other)
