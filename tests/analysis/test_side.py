import pytest

from tests.support.history import NOW
from tests.support.importing import take, write
from tokenpace.analysis.side import Coverage, choose_side, choose_side_to_compare
from tokenpace.config.site import SiteConfig


def coverage(client, server, source="groq"):
    return Coverage.of_counts({"ttft_ms": client, "server_ttft_ms": server}, 10, source)


@pytest.mark.parametrize(
    ("site", "coverages", "shown", "compared"),
    [
        ({}, [coverage(10, 8)], "server", "server"),
        ({}, [coverage(8, 7)], "client", "client"),
        ({}, [coverage(0, 8)], "server", "server"),
        ({}, [coverage(0, 0)], "client", "client"),
        ({}, [coverage(10, 10), coverage(10, 0)], "client", "client"),
        ({}, [coverage(10, 10), coverage(10, 10, "vllm")], "server", "client"),
        ({"side": "server"}, [coverage(10, 0)], "server", "client"),
        ({"side": "client"}, [coverage(10, 10)], "client", "client"),
        ({"mode": "leaderboard"}, [coverage(10, 10)], "client", "client"),
    ],
)
def test_the_side(site, coverages, shown, compared):
    settings = SiteConfig(**site)
    assert choose_side(settings, *coverages) == shown
    assert choose_side_to_compare(settings, *coverages) == compared


@pytest.mark.parametrize(("timed", "side", "ttft"), [(5, "client", 400), (7, "server", 380)])
def test_the_headline_and_the_quarter_take_the_same_side(project, timed, side, ttft):
    cells = ["true,400,380"] * timed + ["true,400,"] * (8 - timed) + ["false,,"] * 2
    rows = "".join(f"{NOW:%Y-%m-%d}T01:00:0{n}Z,a,{row}\n" for n, row in enumerate(cells))
    take(project, write(project, "a.csv", f"time,target,ok,ttft_ms,server_ttft_ms\n{rows}"))
    project.build()
    assert project.latest()["a"]["side"] == side
    quarter = project.page("quarters/2026-Q2/index.html")
    assert (f"{side.title()}-side median" in quarter, f">{ttft}</data>" in quarter) == (True, True)
