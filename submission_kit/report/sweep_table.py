"""A sweep as text."""

from evaluator.text.alignment import aligned, points
from evaluator.text.inert import printable
from submission_kit.definitions.paths import shortened
from submission_kit.pipeline.sweep import Sweep


def sweep_table(sweep: Sweep) -> str:
    best = sweep.tries[0]
    assert best.evaluation
    has_folds = best.evaluation.deviation is not None
    rows = [[*best.settings, best.evaluation.title, *(["deviation"] if has_folds else [])]]
    for one in sweep.tries:
        scored = one.evaluation
        figures = [points(scored.score), points(scored.deviation)] if scored else ["failed", "-"]
        rows.append(
            [*(str(shortened(v)) for v in one.settings.values()), *figures[: 1 + has_folds]]
        )
    where = f"the mean over {len(best.evaluation.scores)} folds" if has_folds else "on dev"
    table = aligned(rows, left=len(best.settings))
    caution = "The best is flattered by having been chosen: run it to see val."
    return printable(f"{table}\n\nScores are {where}. {caution}\nWinner: {sweep.definition}")
