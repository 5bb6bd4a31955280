"""What people call the columns of a caption table, or the fields of a JSON record."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from evaluator.errors import InputError

# Best first: in COCO's annotations `id` numbers the caption, and `image_id` the image.
_ID_NAMES = (
    "imageid", "imgid", "id", "ids", "imageids", "figureid", "dicomid", "studyid", "uid", "rocoid",
    "imagename", "filename", "image", "images", "img", "file", "figure", "name",
)  # fmt: skip
_CAPTION_NAME = re.compile(
    r"(generated|predicted|pred|reference|ref|gold|true|gt|groundtruth|image)?"
    r"(caption|report|text|prediction|reference|hypothesis|candidate)s?"
    r"|pred|generated|gt|groundtruth|gold"
)
_CONCEPT_NAME = re.compile(r"(cui|concept|conceptid|tag)s?")
_OTHER_NAME = re.compile(r"(case|caseid|patient|patientid|description|findings|output|label)s?")
_WORDS_IN_A_NAME = 2


class Columns(NamedTuple):
    """Where a row keeps each thing. A list of ids has no `text`.

    `certain` says that the text's column has a known name, and is not merely the one left over.
    """

    id: int
    text: int | None
    split: int | None = None
    certain: bool = False


def find_columns(names: Sequence[str], place: str, concepts: bool = False) -> Columns | None:
    """Read `names` as a header, or return None if they are not one."""
    keys = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    id_column = next((keys.index(name) for name in _ID_NAMES if name in keys), None)
    if id_column is None:
        return None
    split_column = keys.index("split") if "split" in keys else None
    kinds = (_CONCEPT_NAME, _CAPTION_NAME) if concepts else (_CAPTION_NAME, _CONCEPT_NAME)
    for kind in (*kinds, _OTHER_NAME):
        matches = [column for column, key in enumerate(keys) if kind.fullmatch(key)]
        if len(matches) > 1:
            rivals = " and ".join(repr(names[column].strip()) for column in matches)
            raise InputError(f"{place}: {rivals} could each be the text. Keep one of them.")
        if matches:
            return Columns(id_column, matches[0], split_column, certain=True)
    others = [c for c, key in enumerate(keys) if key and c not in (id_column, split_column)]
    if len(others) == 1 and len(names[others[0]].split()) > _WORDS_IN_A_NAME:
        return None  # A caption for an image that happens to be called `image`.
    return Columns(id_column, others[0] if len(others) == 1 else None, split_column)
