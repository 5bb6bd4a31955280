"""The one error that stands for a user's mistake."""

from collections.abc import Sequence


class InputError(Exception):
    """Something the user can fix. The message names the place, the cause and the fix."""


def first_few(items: Sequence[object], limit: int = 5) -> str:
    """List the start of `items` for a message, and say how many more there are."""
    shown = ", ".join(str(item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"
