"""Sentences about figures, shared by the pages, badges and placeholders."""

from collections.abc import Iterator

from tokenpace.analysis.headline import Figure, Headline
from tokenpace.records import Method
from tokenpace.site.text.language import Language


def workload(method: Method, language: Language) -> str:
    return ", ".join(
        [*_sizes(method, language), *_load(method, language), *_more(method, language)]
    )


def requests(method: Method, language: Language) -> str:
    """The workload without its load, which a sweep varies."""
    return ", ".join([*_sizes(method, language), *_more(method, language)])


def _sizes(method: Method, language: Language) -> Iterator[str]:
    sizes = {"input": method.input_tokens, "output": method.output_tokens}
    if method.is_dataset:
        yield language("workload.verbatim" if method.verbatim else "workload.dataset", **sizes)
    elif all(sizes.values()):
        yield language("workload.drawn" if method.distribution else "workload.sizes", **sizes)
    if method.image_size:
        yield language("workload.image", size=method.image_size)


def _load(method: Method, language: Language) -> Iterator[str]:
    if method.rate:
        yield language(f"workload.{method.arrivals}", rate=language.plain(method.rate))
    if method.concurrency:
        yield language("workload.cap" if method.rate else "workload.load", n=method.concurrency)


def _more(method: Method, language: Language) -> Iterator[str]:
    if method.is_imported:
        yield language("workload.imported", source=method.prompts)
    if method.shared_prefix:
        yield language("workload.shared", share=language.percent(method.shared_prefix))


def value(figure: Figure, language: Language) -> str:
    if figure.p50 is None:
        return language("figure.none")
    return language.figure(figure.metric, figure.p50)


def interval(figure: Figure, language: Language) -> str:
    if figure.low is None or figure.high is None:
        return language("figure.no_interval")
    return language("figure.interval", span=language.span(figure.metric, figure.low, figure.high))


def count(figure: Figure, language: Language) -> str:
    return language("figure.count", valid=figure.n, attempts=figure.attempts)


def caveats(figure: Figure, language: Language) -> list[str]:
    return [language(f"caveat.{caveat}") for caveat in figure.caveats]


def withheld(figure: Figure, language: Language) -> str:
    reason = language(f"withheld.{figure.withheld}", valid=figure.n, attempts=figure.attempts)
    causes = "; ".join(language.known("cause", cause) for cause in figure.causes)
    return f"{reason} ({causes})." if causes else f"{reason}."


def provenance(figure: Figure, headline: Headline, language: Language) -> str:
    """The side, sample count, interval, caveats and dates of a figure, in one line."""
    if figure.p50 is None:
        return withheld(figure, language)
    parts = [f"p50, {language(f'side.{figure.side}')}", count(figure, language)]
    parts += [interval(figure, language), *caveats(figure, language)]
    return " · ".join([*parts, language.dates(headline.first, headline.last)])
