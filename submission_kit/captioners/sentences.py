"""Cutting captions into sentences, and making one caption out of several."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from evaluator.text.preprocessing import imageclef_tokens, imageclef_words

ABBREVIATIONS = "al approx ca cf dr e.g fig figs i.e mr mrs ms pt st vs y.o yr".split()  # noqa: SIM905
# "MR" and "MS" in capitals are imaging terms, and do end sentences.
_NOT_AFTER_ABBREVIATION = "".join(
    rf"(?<!\b[{short[0]}{short[0].upper()}]{re.escape(short[1:])}\.)" for short in ABBREVIATIONS
)
_SENTENCE_END = re.compile(rf"(?<=[.!?]){_NOT_AFTER_ABBREVIATION}\s+")

Key = tuple[str, ...]


def comparable(text: str) -> Key:
    """A key that is equal for texts which ImageCLEF's preprocessing makes the same."""
    return tuple(imageclef_tokens(text))


def split_sentences(caption: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(caption.strip()) if sentence]


def frequent_sentences(captions: Sequence[str], count: int) -> str:
    """The sentences that most of `captions` hold. The captions come best first."""
    votes = Counter(key for text in captions for key in set(map(comparable, split_sentences(text))))
    return _best_sentences(captions, count, lambda sentence: votes[comparable(sentence)])


def summary(captions: Sequence[str], count: int) -> str:
    """The sentences whose words, stopwords aside, are most frequent in all of `captions`."""
    frequency = Counter(word for caption in captions for word in imageclef_words(caption))
    return _best_sentences(
        captions, count, lambda sentence: sum(frequency[word] for word in imageclef_words(sentence))
    )


def _best_sentences(captions: Sequence[str], count: int, merit: Callable[[str], int]) -> str:
    distinct: dict[Key, str] = {}
    for caption in captions:
        for sentence in split_sentences(caption):
            distinct.setdefault(comparable(sentence), sentence)
    distinct.pop((), None)
    # The sort is stable, so the earlier caption wins a tie.
    chosen = set(sorted(distinct.values(), key=merit, reverse=True)[:count])
    return " ".join(sentence for sentence in distinct.values() if sentence in chosen)
