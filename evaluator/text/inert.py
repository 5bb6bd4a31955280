"""Users' text, made safe to show: a terminal or a spreadsheet must not take it for commands."""

import re

# Control codes other than tab and line feed, the marks that reorder text, and undecodable bytes.
_ACTIVE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def printable(text: str) -> str:
    r"""`text` with each control code spelled out, as in `\x1b`. Tabs and line feeds stay."""
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def spreadsheet_cell(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text
