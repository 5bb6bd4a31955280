"""What each setting means, from the `Attributes:` sections of its class and that class's bases."""

import inspect
import re

from submission_kit.captioners.base import Settings

_ENTRY = re.compile(r"^ {4}(\w+(?:, \w+)*): (.*(?:\n {5,}.*)*)", re.MULTILINE)


def explanations(kind: type[Settings]) -> dict[str, str]:
    explained = {}
    for base in reversed(kind.__mro__):
        section = inspect.cleandoc(base.__doc__ or "").partition("Attributes:\n")[2]
        for names, text in _ENTRY.findall(section):
            explained.update(dict.fromkeys(names.split(", "), " ".join(text.split())))
    return explained
