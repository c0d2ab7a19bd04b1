"""Sentences that say what a correction changed: the model, and each old and new figure."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from tokenpace.history.queries import ExcludedRun
from tokenpace.site.corrected_figures import GOODPUT, CorrectedFigures, FigureValue
from tokenpace.site.corrections import PublicCorrection
from tokenpace.site.entries import WindowResult
from tokenpace.site.sweeps import SweepView
from tokenpace.site.targets import PublicTarget
from tokenpace.site.text import wording
from tokenpace.site.text.language import Language

# A snapshot's notice stands above its figures, and must not push them out of view.
_MAX_IN_NOTICE = 3
# A release that verifies only earlier formulas would report a notice with text as a changed file.
_FIRST_FORMULA_WITH_TEXT = 3


class CorrectionWords:
    def __init__(
        self,
        corrections: Sequence[PublicCorrection],
        targets: Sequence[PublicTarget],
        places: Mapping[str, str],
        language: Language,
    ) -> None:
        self._in_force = [one for one in corrections if not one.undoing]  # newest first
        self._names = {target.id: target.name for target in targets}
        self._places, self.language = places, language

    def of(self, correction: PublicCorrection, key: str | None = None) -> list[str]:
        """A sentence for each workload and sweep, or only for the one with this key.

        Each is about the latest snapshot in which the correction changes a figure, if there is one.
        """
        chosen: dict[str, CorrectedFigures] = {}
        for figures in correction.figures.values():
            for one in figures:
                if key in (None, one.key) and (one.key not in chosen or any(self._changes(one))):
                    chosen[one.key] = one
        return [self._sentence(one, self._names.get(one.target)) for one in chosen.values()]

    def of_window(self, window: WindowResult) -> list[str]:
        """About the corrections that took runs out of this window, the oldest first."""
        trend, start = window.series.trend, window.window_start
        return self._of_runs(
            window.headline.key, lambda run: run.trend == trend and run.started > start
        )

    def of_sweep(self, view: SweepView) -> list[str]:
        return self._of_runs(view.key, lambda run: run.sweep == view.result.id)

    def of_snapshot(self, snapshot: str) -> list[str]:
        """What all corrections together change in a snapshot, with the names that it uses."""
        own = (one.figures.get(snapshot, []) for one in reversed(self._in_force))
        latest = {one.key: one for figures in own for one in figures}.values()
        shown = (one for one in latest if one.formula >= _FIRST_FORMULA_WITH_TEXT)
        ordered = sorted(shown, key=lambda one: (not any(self._changes(one)), bool(one.method)))
        more = len(ordered) - _MAX_IN_NOTICE
        sentences = [self._sentence(one) for one in ordered[:_MAX_IN_NOTICE]]
        return [*sentences, self.language("corrected.more", n=more)] if more > 0 else sentences

    def _of_runs(self, key: str, belongs: Callable[[ExcludedRun], bool]) -> list[str]:
        own = (one for one in reversed(self._in_force) if any(map(belongs, one.runs)))
        return [sentence for one in own for sentence in self.of(one, key)]

    def _sentence(self, figures: CorrectedFigures, present_name: str | None = None) -> str:
        language, details = self.language, [figures.provider] if figures.provider else []
        if figures.method:
            details.append(wording.workload(figures.method, language))
        if figures.place:
            place = self._places.get(figures.place, figures.place)
            details.append(language("corrected.from", place=place))
        name = present_name or figures.name
        about = {
            "name": f"{name} ({', '.join(details)})" if details else name,
            "date": language.date(figures.measured_at),
        }
        if changes := list(self._changes(figures)):
            return language("corrected.changed", **about, changes=language.list(changes))
        return language(
            "corrected.same_goodput" if GOODPUT in figures.old else "corrected.same", **about
        )

    def _changes(self, figures: CorrectedFigures) -> Iterator[str]:
        """Only those that show in the digits that the site prints."""
        language = self.language
        for metric, value in figures.old.items():
            old, new = self._value(metric, value), self._value(metric, figures.new[metric])
            if old != new:
                way = "change" if old and new else "withdrawn" if old else "added"
                label = f"corrected.{metric}"
                name = language(label) if language.has(label) else language.known("metric", metric)
                yield language(f"corrected.{way}", metric=name, old=old, new=new)

    def _value(self, metric: str, figure: FigureValue) -> str | None:
        if figure.value is None:
            return None
        language, unit = self.language, "output_tps" if metric == GOODPUT else metric
        text = "≥ " * figure.at_least + language.figure(unit, figure.value)
        if figure.client:
            client = language("figure.by_client", value=language.figure(unit, figure.client))
            return f"{text} ({client})"
        return text
