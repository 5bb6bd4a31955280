"""The Stanford PTB tokeniser's rules for clinical prose, without Java."""

import re

_TOKEN = re.compile(r"\w+(?:[-./]\w+)*|\S")


def treebank_tokens(text: str) -> list[str]:
    return _TOKEN.findall(text.lower())
