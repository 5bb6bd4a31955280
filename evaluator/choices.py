"""The names of metrics, text conventions and scores. Light enough for `--help` to import."""

from evaluator.errors import InputError

# Each metric, and the score that ranks runs under it.
MAIN_SCORES = {
    "imageclef": "bleu",
    "imageclef-2022": "bleu",
    "rouge-1": "rouge_1",
    "coco": "bleu_4",
    "concepts": "f1",
}
METRICS = tuple(MAIN_SCORES)
TEXT_CONVENTIONS = ("none", "visualgpt", "r2gen", "r2gen-paper")
FORMATS = ("text", "markdown", "latex", "json")

NOT_FOR_READING = "This output is tuned to the metric, and is not for reading."

SCORE_TITLES = {
    "bleu": "BLEU",
    "rouge_1": "ROUGE-1",
    "f1": "F1",
    "f1_manual": "F1 (manual)",
    **{f"bleu_{order}": f"BLEU-{order}" for order in range(1, 5)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider_d": "CIDEr-D",
}


def check_choices(metric: str, text: str | None) -> None:
    if metric not in METRICS:
        raise InputError(f"There is no metric {metric!r}. Choose from {', '.join(METRICS)}.")
    if text not in (None, *TEXT_CONVENTIONS):
        raise InputError(
            f"There is no text convention {text!r}. Choose from {', '.join(TEXT_CONVENTIONS)}."
        )
    if metric != "coco" and text not in (None, "none"):
        raise InputError(
            f"--text {text} goes with --metric coco; {metric} has the organisers' preprocessing."
        )
