"""The rows of a leaderboard, in the order and with the ranks of the published result."""

from collections import defaultdict
from dataclasses import dataclass

from tokenpace.analysis.compute import place
from tokenpace.analysis.result import Ranks, Result, TargetResult
from tokenpace.site.boards import Board
from tokenpace.site.entries import Entry


@dataclass(frozen=True)
class Standing:
    entry: Entry
    result: TargetResult
    ranks: Ranks  # on the whole board, or within its group
    comparable: bool


def standings_of(board: Board, result: Result) -> list[Standing]:
    entries = {entry.headline.key: entry for entry in board.entries}
    return [
        Standing(entry, one, one.ranks or {}, board.is_comparable(entry))
        for one in result.targets
        if (entry := entries.get(one.key))
    ]


def groups_of(board: Board, result: Result) -> dict[str, list[Standing]]:
    """Each model that several providers serve, ranked among those providers alone."""
    results = {one.key: one for one in result.targets}
    groups: dict[str, list[Standing]] = defaultdict(list)
    for entry in board.entries:
        if ranks := (one := results[entry.headline.key]).group_ranks:
            groups[one.group].append(Standing(entry, one, ranks, comparable=True))
    return {
        name: sorted(group, key=lambda standing: place(standing.result, standing.ranks))
        for name, group in groups.items()
    }
