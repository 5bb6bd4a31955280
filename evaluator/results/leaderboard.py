"""The last campaign's leaderboard, which shows what level of score a run is up against."""

from pathlib import Path

import msgspec

from evaluator.results.record import Record

_FIRST_EDITION_SCORED_ALIKE = 2025


class Leaderboard(msgspec.Struct):
    """The test scores of some entries. That is another test set than any run of the kit has."""

    year: int
    source: str
    entries: dict[str, dict[str, float]]


def leaderboard_for(record: Record) -> Leaderboard | None:
    """The leaderboard, with only the scores that the run has too, and not by a stand-in."""
    keys = {key for metric in record.metrics if not metric.stand_in for key in metric.titles}
    edition = record.dataset.edition
    is_alike = edition >= _FIRST_EDITION_SCORED_ALIKE if edition else "bertscore" in keys
    if record.trial or not is_alike:
        return None
    content = Path(__file__).with_name("leaderboards.toml").read_bytes()
    board = msgspec.toml.decode(content, type=dict[str, Leaderboard])[record.task]
    board.entries = {
        name: {key: value for key, value in scores.items() if key in keys}
        for name, scores in board.entries.items()
    }
    return board if any(board.entries.values()) else None
