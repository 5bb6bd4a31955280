"""Lists of concepts, as people and their programs write them."""

import re

_SEPARATOR = re.compile(r"[;,|\t\r\n]")
_TIDY = re.compile(r"C\d+(?:;C\d+)*")
_CODE = re.compile(r"[A-Z]*\d+")
_CUIS = re.compile(r"\W*+(?:C\d++\W*+)++", re.IGNORECASE)


def split_concepts(text: str) -> tuple[str, ...]:
    """The concepts in `text`, in upper case, each once and in the order given.

    They may stand between semicolons, commas, pipes, tabs or line breaks, or in a printed list
    such as `['C1', 'C2']`. A space separates codes, but not the words of `pleural effusion`.
    """
    if _TIDY.fullmatch(text):
        return tuple(dict.fromkeys(text.split(";")))
    text = text.strip().upper()
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        text = text[1:-1]
    concepts: list[str] = []
    for piece in _SEPARATOR.split(text):
        words = [word for part in piece.split() if (word := part.strip("'\""))]
        concepts += words if all(map(_CODE.fullmatch, words)) else [" ".join(words)]
    return tuple(dict.fromkeys(concepts))


def lists_cuis(text: str) -> bool:
    """Whether `text` is nothing but UMLS concept ids (`C` and digits) and separators."""
    return _CUIS.fullmatch(text) is not None
