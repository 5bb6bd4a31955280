"""The names of text conventions, formats and scores. Light enough for `--help` to import."""

from collections.abc import Mapping

TEXT_CONVENTIONS = ("none", "visualgpt", "r2gen", "r2gen-paper")
FORMATS = ("text", "markdown", "latex", "csv", "json")

NOT_FOR_READING = "This output is tuned to the metric, and is not for reading."

# The scores of the built-in metrics, which are also those that papers' tables give.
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


def titles_of(*keys: str) -> Mapping[str, str]:
    return {key: SCORE_TITLES[key] for key in keys}
