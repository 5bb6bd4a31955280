"""Captions to the generator's lower-case tokens, and back to text with its usual capitals."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from submission_kit.captioners.sentences import split_sentences

STOP = "."

_TOKEN = re.compile(r"\w+(?:[-'/.]\w+)*|\S")
_LOOSE_SPACE = re.compile(r" (?=[.,)])|(?<=\() ")


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())


def sentences_of(caption: str) -> list[list[str]]:
    """The tokens of each sentence. It has one full stop, at its end."""
    sentences = (tokens_of(sentence) for sentence in split_sentences(caption))
    return [[*(token for token in tokens if token != STOP), STOP] for tokens in sentences]


def usual_spellings(captions: Iterable[str]) -> dict[str, str]:
    """Truecasing: the tokens that mostly have capitals, such as "CT", and how they are written.

    The capital that begins a sentence says nothing about a word, so it is not counted.
    """
    counts: Counter[str] = Counter()
    for caption in captions:
        for sentence in split_sentences(caption):
            first, *rest = _TOKEN.findall(sentence)
            counts.update(rest if first.isalpha() and first.istitle() else [first, *rest])
    commonest = {written.lower(): written for written, _ in reversed(counts.most_common())}
    return {token: written for token, written in commonest.items() if token != written}


def written(tokens: Sequence[str], spellings: Mapping[str, str], start: int = 0) -> str:
    """The text of `tokens[start:]`, with the space before it if `start` is not 0."""
    words = []
    for before, token in list(zip([STOP, *tokens], tokens, strict=False))[start:]:
        word = spellings.get(token, token)
        words.append(word[0].upper() + word[1:] if before == STOP else word)
    is_spaced = start and tokens[start - 1] != "("
    return _LOOSE_SPACE.sub("", " ".join([""] * bool(is_spaced) + words))
