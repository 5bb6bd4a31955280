"""What each campaign and paper does to a caption before it is scored."""

import re
import string
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from evaluator.text.stemmer import stem
from evaluator.text.treebank import treebank_tokens

__all__ = [
    "STOPWORDS",
    "UNKNOWN",
    "imageclef_tokens",
    "imageclef_words",
    "r2gen_paper_text",
    "r2gen_text",
    "r2gen_vocabulary",
    "rouge_text",
    "rouge_tokens",
    "stem",
    "umass_tokens",
    "visualgpt_text",
]

STOPWORDS = frozenset(Path(__file__).with_name("stopwords.txt").read_text("utf-8").split())
UNKNOWN = "<unk>"

_PUNCTUATION = string.punctuation.encode()
# All that NLTK 3.2.2's tokeniser still does once ASCII punctuation is gone.
_CONTRACTION_HINT = re.compile("nn[oa]|mme|gotta")
_CONTRACTION = re.compile(r"\b(?=(?:cannot|gimme|gonna|gotta|lemme)\b)(...)(\w+)")
_WANNA = re.compile(r"\b(wan)(na)(?= |\Z)")

_DIGITS = re.compile(r"\d+")
_ROUGE_TOKEN = re.compile("[a-z0-9]+")

_WORD_OR_MARK = re.compile(r"\w(?:\S*\w)?|\S")

_R2GEN_PUNCTUATION = _PUNCTUATION.translate(None, b"-#$|~`")
_R2GEN_REPLACEMENTS = (
    *[("..", ".")] * 3,
    ("1. ", ""),
    *[(f". {number}. ", ". ") for number in "2345"],
    *[(f" {number}. ", ". ") for number in "2345"],
)
_R2GEN_LONGEST_REFERENCE = 59

_VISUALGPT_DROPPED = frozenset(["''", "'", "``", "`", *".?!,:;-", "--", "..."])


def imageclef_words(text: str) -> list[str]:
    """The words that ImageCLEF's BLEU counts, before stemming."""
    text = _without(_PUNCTUATION, text.lower())
    if _CONTRACTION_HINT.search(text):
        text = _WANNA.sub(r" \1 \2 ", _CONTRACTION.sub(r" \1 \2 ", text))
    return [word for word in text.split() if word not in STOPWORDS]


def imageclef_tokens(text: str) -> list[str]:
    """The stems that ImageCLEF's BLEU counted until 2021."""
    return list(map(stem, imageclef_words(text)))


def rouge_text(text: str) -> str:
    """ImageCLEF's preprocessing from 2023."""
    return _without(_PUNCTUATION, _DIGITS.sub("number", text.lower()))


def rouge_tokens(text: str) -> list[str]:
    return _ROUGE_TOKEN.findall(rouge_text(text))


def umass_tokens(text: str) -> list[str]:
    """Lower-case words and punctuation. `t2-weighted` stays whole, as it does for the scorer."""
    return _WORD_OR_MARK.findall(text.lower())


def visualgpt_text(text: str) -> str:
    """Lower-case Penn Treebank tokens without punctuation, as VisualGPT and M2T score."""
    return " ".join(token for token in treebank_tokens(text) if token not in _VISUALGPT_DROPPED)


def r2gen_text(text: str) -> str:
    """R2Gen's cleaning of IU X-Ray reports, quirks included: `T11. The` gives `t1the`."""
    for old, new in _R2GEN_REPLACEMENTS:
        text = text.replace(old, new)
    sentences = text.strip().lower().split(". ")
    return " ".join(" ".join(f"{_without(_R2GEN_PUNCTUATION, s)} ." for s in sentences).split())


def r2gen_vocabulary(training_reports: Iterable[str], minimum_count: int = 3) -> list[str]:
    """R2Gen's sorted words, `<unk>` among them. A word's id is 1 + its position."""
    counts = Counter(word for report in training_reports for word in r2gen_text(report).split())
    return sorted([UNKNOWN, *(word for word, count in counts.items() if count >= minimum_count)])


def r2gen_paper_text(reference: str, vocabulary: Collection[str]) -> str:
    """A reference as R2Gen's training loop scores it: cut short, and without its rare words."""
    words = r2gen_text(reference).split()[:_R2GEN_LONGEST_REFERENCE]
    return " ".join(word if word in vocabulary else UNKNOWN for word in words)


def _without(marks: bytes, text: str) -> str:
    # Deleting ASCII from bytes is several times as fast as `str.translate`.
    return text.encode(errors="surrogatepass").translate(None, marks).decode(errors="surrogatepass")
