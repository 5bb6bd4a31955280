"""Images as Python callers have them: paths, or PIL images in memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageOps

from evaluator.errors import InputError
from evaluator.files import StrPath
from submission_kit.datasets.dataset import Views

Picture = StrPath | Image.Image


@contextmanager
def as_files(studies: Picture | Iterable[Picture | Iterable[Picture]]) -> Iterator[list[Views]]:
    """Each study's files. An image in memory gets a temporary one, and so the usual reader."""
    numbers = count()
    with TemporaryDirectory() as scratch:

        def file_of(picture: object) -> Path:
            if isinstance(picture, str | PathLike):
                return Path(picture)
            if not isinstance(picture, Image.Image):
                raise InputError(f"Give paths or PIL images, not {type(picture).__name__}.")
            path = Path(scratch, f"{next(numbers)}.tiff")  # TIFF holds every mode without loss.
            ImageOps.exif_transpose(picture).save(path, compression="raw")
            return path

        views = [tuple(map(file_of, _listed(study))) for study in _listed(studies)]
        if not all(views):
            raise InputError("A study has no image.")
        yield views


def _listed(given: object) -> list[object]:
    is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    return [given] if is_one else list(given)  # type: ignore[call-overload]
