"""Renders a target's badges and card, and the page with the code that embeds them."""

from tokenpace.metrics import HEADLINE_METRICS
from tokenpace.site.pages.target_files import TargetFiles


def render_embeds(files: TargetFiles) -> None:
    for view in files.views:
        for metric in HEADLINE_METRICS:
            path = f"{view.folder}badges/{metric}.svg"
            files.page(path, "badge.svg", entry=view.entry, metric=metric)
        for chart in view.trends.charts:
            path = f"{view.folder}charts/{chart.name}.svg"
            files.page(path, "chart.svg", chart=chart, detail=view)
        files.page(f"{view.folder}card.html", "card.html", detail=view)
    files.page("embed/index.html", "embed.html")
