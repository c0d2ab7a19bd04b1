"""Renders the page of a target's sweeps, and their levels as CSV."""

from tokenpace.site.charts.sweep_curves import curves_of
from tokenpace.site.pages import data_files
from tokenpace.site.pages.target_files import TargetFiles
from tokenpace.site.text import verdict_words


def render_load(files: TargetFiles) -> None:
    sweeps = files.content.sweeps
    for sweep in sweeps:
        files.add(sweep.table_path, data_files.sweep_csv(sweep.result))
    curves = {sweep.key: curves_of(sweep, files.out.language) for sweep in sweeps}
    files.page("load/index.html", "load.html", swept=sweeps, curves=curves, verdicts=verdict_words)
