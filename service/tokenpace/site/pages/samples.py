"""Renders the requests behind a target's figures, as a table and as CSV."""

from tokenpace.site.pages.target_files import TargetFiles


def render_samples(files: TargetFiles) -> None:
    files.page("samples/index.html", "samples.html")
