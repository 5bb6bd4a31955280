"""Writing stems back as words. The server stems again, and a stem's stem may be another one."""

from collections import Counter
from collections.abc import Iterable

from evaluator.text.preprocessing import imageclef_words, stem


def commonest_words(captions: Iterable[str]) -> dict[str, str]:
    """Each stem's commonest word. A tie goes to the first in alphabetical order."""
    counts = Counter(word for caption in captions for word in imageclef_words(caption))
    words: dict[str, str] = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        words.setdefault(stem(word), word)
    return words


def unstemmed(text: str, words: dict[str, str]) -> str:
    return " ".join(words.get(token, token) for token in text.split())
