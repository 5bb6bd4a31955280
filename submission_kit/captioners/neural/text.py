"""Text schemes: from a caption to the words that a network learns, and back."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby

from evaluator.text.preprocessing import (
    UNKNOWN,
    imageclef_tokens,
    r2gen_text,
    umass_tokens,
    visualgpt_text,
)
from submission_kit.captioners.stems import commonest_words, unstemmed

# The spaces that tokenising put before a closing mark or a degree sign, or after a bracket.
LOOSE_SPACE = re.compile(r" (?=[.,;:!?%)\]](?: |$))|(?<=\d) (?=°(?: |$))|(?<=[(\[]) ")

Spellings = dict[str, str]


@dataclass(frozen=True)
class TextScheme:
    """One way to prepare captions.

    Attributes:
        clean: Gives the words to learn, with a space between each two.
        tidy: The last step on the way back to a caption.
        stemmed: The words are stems, and each is written back as its commonest word.
        convention: The text convention of the COCO metrics that cleans in the same way.
    """

    clean: Callable[[str], str]
    tidy: Callable[[str], str] = str
    stemmed: bool = False
    convention: str | None = None

    def spellings(self, captions: Iterable[str]) -> Spellings:
        return commonest_words(captions) if self.stemmed else {}

    def restore(self, text: str, spellings: Spellings, keep_unknown: bool = False) -> str:
        return self.tidy(unstemmed(text if keep_unknown else text.replace(UNKNOWN, ""), spellings))


def attach_punctuation(text: str) -> str:
    return LOOSE_SPACE.sub("", text)


def collapse_repeats(text: str) -> str:
    """Write a word once where the network wrote it several times in a row."""
    return " ".join(word for word, _ in groupby(text.split()))


# By the value of the setting `text`.
SCHEMES = {
    "stems": TextScheme(lambda text: " ".join(imageclef_tokens(text)), attach_punctuation, True),
    "umass": TextScheme(lambda text: " ".join(umass_tokens(text)), attach_punctuation),
    "r2gen": TextScheme(r2gen_text, convention="r2gen"),
    "visualgpt": TextScheme(visualgpt_text, convention="visualgpt"),
}
