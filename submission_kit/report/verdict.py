"""What a comparison says, in sentences."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Literal

from evaluator.comparison.comparing import CONSTANT
from evaluator.comparison.table import Comparison, Estimate
from evaluator.errors import first_few
from evaluator.metrics.significance import LEVEL
from evaluator.text.alignment import points
from submission_kit.report.figures import score_on
from submission_kit.report.sections import Board, System

PURPOSES = {
    "dev": "The runs were tuned on dev, so its scores may flatter them.",
    "val": "The runs were neither trained nor tuned on val. Choose between them here.",
    "test": "Report these scores, but choose between runs on {other}: "
    "a run that is picked on test scores too high there.",
}


@dataclass(frozen=True)
class Finding:
    """A question, its answer in a few words, and the figures behind that."""

    question: str
    answer: str
    evidence: str
    tone: Literal["good", "doubtful", "plain"]


@dataclass(frozen=True)
class Verdict:
    headline: str
    purpose: str
    findings: tuple[Finding, ...] = ()


def verdict(board: Board) -> Verdict:
    split, compared = board.split, board.comparison
    if compared is None:
        purpose = f"You can read the predictions for its {len(board.ids):,} studies."
        return Verdict(f"The {split} set has no references, so it has no scores.", purpose)
    other = "val" if all("val" in run.splits for run in board.runs) else "dev"
    purpose = PURPOSES[split].format(other=other)
    ranked = [system for system in board.systems if compared.main in _scores(system)]
    leader, *rest = ranked
    findings = (
        _certainty(compared, leader, rest),
        _use_of_images(board, compared, ranked),
        _overlap(board, compared, ranked),
    )
    return Verdict(_headline(split, compared, ranked), purpose, findings)


def _scores(system: System) -> dict[str, Estimate]:
    return system.row.scores if system.row else {}


def _headline(split: str, compared: Comparison, ranked: list[System]) -> str:
    leader, *rest = ranked
    best = _scores(leader)[compared.main].value
    score = f"{points(best)} {compared.titles[compared.main]}"
    if not rest:
        return f"On {split}, {leader.label} scores {score}."
    lead = points(best - _scores(rest[0])[compared.main].value)
    if lead == points(0):
        return f"On {split}, {leader.label} and {rest[0].label} are level at {score}."
    headline = f"On {split}, {leader.label} leads with {score}, {lead} ahead of {rest[0].label}."
    if leader.is_control:
        return f"{headline} No run beats one output for every image."
    if leader.readable:
        return headline
    readable = next((system.label for system in rest if system.readable), None)
    instead = f"; the best readable run is {readable}" if readable else ""
    return f"{headline} Its output is not for reading{instead}."


def _certainty(compared: Comparison, leader: System, rest: list[System]) -> Finding:
    question, estimate = "Is the lead real?", _scores(leader)[compared.main]
    sample = compared.samples.get(compared.main)
    studies = f"a sample of {sample:,}" if sample else f"{compared.images:,}"
    low, high = map(points, estimate.interval)
    interval = f"On {studies} studies, its score has a 95% interval of {low} to {high}."
    if not rest:
        return Finding(question, "There is no other run.", interval, "plain")
    close = [system.label for system in rest if system.label not in estimate.beats]
    if close:
        p_value = _p_value(min(estimate.p_values[label] for label in close), close, "≥")
        evidence = f"A paired test cannot tell {leader.label} from {first_few(close)}"
        evidence += f" ({p_value}). {interval}"
        return Finding(question, "It may be chance.", evidence, "doubtful")
    others = rest[0].label if len(rest) == 1 else "every other run"
    evidence = f"{leader.label} beats {others} in a paired test"
    evidence += f" ({_p_value(max(estimate.p_values.values()), rest, '≤')}). {interval}"
    answer = f"Yes, at the {LEVEL:.0%} level."
    return Finding(question, answer, evidence, "plain" if leader.is_control else "good")


def _p_value(p: float, rivals: Sized, bound: str) -> str:
    """Against several rivals, `p` is only a bound."""
    return "p < 0.001" if p < 0.001 else f"p {bound if len(rivals) > 1 else '='} {p:.2g}"


def _use_of_images(board: Board, compared: Comparison, ranked: list[System]) -> Finding:
    question, key = "Do the images matter?", compared.shuffled
    best = next((system for system in ranked if not system.is_control), None)
    if not (best and best.row and key):
        return Finding(question, "No run here uses them.", "The constant sees no image.", "plain")
    own = best.row.scores[key]
    blind = next(_scores(system)[key] for system in board.systems if system.is_control)
    evidence = (
        f"With its outputs moved to other images, {best.label} goes from {points(own.value)} to "
        f"{points(best.row.shuffled)} {compared.titles[key]}. "
        f"One constant output for every image scores {points(blind.value)}."
    )
    if not _beats_shuffled(best, board.split, own):
        return Finding(question, "There is no sign of it.", evidence, "doubtful")
    if CONSTANT not in own.beats:
        return Finding(question, "Yes, but not enough to beat a constant.", evidence, "doubtful")
    return Finding(question, "Yes.", evidence, "good")


def _beats_shuffled(system: System, split: str, own: Estimate) -> bool:
    """By the paired test that the runs recorded, or without one by the score's interval."""
    records = [run.result.record for run in system.runs]
    if all(split in record.intervals for record in records):
        return all("shuffled" not in record.controls[split].unbeaten for record in records)
    return bool(system.row and own.interval[0] > (system.row.shuffled or 0))


def _overlap(board: Board, compared: Comparison, ranked: list[System]) -> Finding:
    question, total = "How much is owed to training cases?", len(board.ids)
    kinds = {
        "share a case or an image with training": board.shared,
        "have a reference that is in training, letter for letter": board.repeated,
    }
    sentences = [
        f"{len(ids):,} of {total:,} studies ({len(ids) / total:.0%}) {kind}."
        for kind, ids in kinds.items()
        if ids
    ]
    if board.shared is None:
        sentences.append("These runs did not record which cases are shared.")
    if not board.seen:
        sentences = sentences or ["No study is known to share a case or an image with training."]
        return Finding(question, "Nothing, as far as is known.", sentences[0], "plain")
    rest = board.unseen
    fresh = {system.label: score_on(compared, system.label, rest) for system in ranked}
    known = {label: value for label, value in fresh.items() if value is not None}
    if not known:
        return Finding(question, "Perhaps all of it.", " ".join(sentences), "doubtful")
    leader, winner = ranked[0].label, max(known, key=known.__getitem__)
    if (on_seen := score_on(compared, leader, board.seen)) is not None:
        blind = known.get(CONSTANT) if leader != CONSTANT else None
        sentences.append(
            f"{leader} scores {points(on_seen)} on these {len(board.seen):,}, and "
            f"{points(known[leader])} on the other {len(rest):,}"
            + ("." if blind is None else f", where the constant scores {points(blind)}.")
        )
    if winner != leader:
        sentences.append(f"Without them, {winner} leads with {points(known[winner])}.")
    whole = _scores(ranked[0])[compared.main]
    if known[leader] >= whole.value:
        return Finding(question, "Nothing.", " ".join(sentences), "good")
    answer = f"{points(whole.value - known[leader])} of {points(whole.value)} points."
    is_large = known[leader] < whole.interval[0] or winner != leader
    return Finding(question, answer, " ".join(sentences), "doubtful" if is_large else "good")
