"""What a reader is asked to find in a caption file, and the rows that it gives back."""

from dataclasses import dataclass
from typing import NamedTuple


class Row(NamedTuple):
    """One id and its text, with the number of its line or record. An id alone has no text."""

    number: int
    id: str
    text: str | None
    split: str | None = None


@dataclass(frozen=True)
class Reading:
    """One request to read a source of captions.

    Attributes:
        source: What messages call the file or table.
        role: What a command takes the texts for, such as `predictions`. It decides which options
            a message names. A data set's file has no role, and no options.
        concepts: Prefer a column of concepts to one of captions.
        column, id_column: A heading, or a number from 1, as the user gave it.
        by_position: The texts need no ids.
        ids_only: No text is wanted, so it does not matter which column holds it.
        several: An id may have several texts.
    """

    source: str
    role: str | None = None
    concepts: bool = False
    column: str | int | None = None
    id_column: str | int | None = None
    by_position: bool = False
    ids_only: bool = False
    several: bool = False

    def advice(self, *options: str) -> str:
        """How to say which columns are meant, given the `options` that would do it."""
        if self.role is None:
            text = "CUIs" if self.concepts else "caption"
            return f"Head the columns to read `id` and `{text}`, and any others `note`."
        prefix = "--reference-" if self.role == "references" else "--"
        named = " and ".join(prefix + option for option in options)
        return f"Choose with {named}, by heading or number."

    @property
    def advice_without_ids(self) -> str:
        return " If the texts have no ids, pass --by-position." if self.role else ""
