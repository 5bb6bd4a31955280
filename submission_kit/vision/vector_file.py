"""Features that the user's own program has computed, in an .npz file of ids and vectors."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from evaluator.errors import InputError, first_few

HOW_TO_WRITE = "Write it with np.savez(path, ids=list_of_ids, vectors=array), one row for each id."


class VectorFile:
    """A user's vectors, by image. The file's `vectors` is `[id, width]`, or `[id, patch, width]`.

    An id is a study's. To give each view of a study its own vector, use the images' file names.
    """

    def __init__(self, path: Path, ids: Mapping[Path, str]) -> None:
        self.path = path
        self.ids = ids
        names, self.vectors = _read(path)
        rows = {name: row for row, name in enumerate(names)}
        namesakes = Counter(image.name for image in ids)
        self._rows = {
            image: rows.get(image.name, rows.get(study))
            if namesakes[image.name] == 1
            else rows.get(study)
            for image, study in ids.items()
        }

    def shape(self, patches: bool) -> tuple[int, ...]:
        return self.vectors.shape[1:] if patches else self.vectors.shape[2:]

    def rows(self, images: Sequence[Path]) -> list[int]:
        if any(image not in self._rows for image in images):
            raise InputError(
                f"This run's features come from {self.path.name}, which another program wrote, so "
                "the kit cannot compute them for new images. Add the images to the data set's "
                "test set and their vectors to that file, and run it again."
            )
        if missing := [self.ids[image] for image in images if self._rows[image] is None]:
            missing = list(dict.fromkeys(missing))
            raise InputError(
                f"{self.path} has no vector for {len(missing):,} of the data set's ids: "
                f"{first_few(missing)}. It needs every image, those of the test set too."
            )
        return [row for image in images if (row := self._rows[image]) is not None]

    def read(self, images: Sequence[Path], patches: bool) -> np.ndarray:
        chosen = self.vectors[self.rows(images)]
        return chosen if patches else chosen.mean(axis=1)


def _read(path: Path) -> tuple[list[str], np.ndarray]:
    """The ids, and their vectors as `[id, patch, width]`."""
    ids, vectors = _arrays(path)
    if ids.ndim != 1 or ids.dtype.kind not in "USiu":
        raise InputError(f"{path}: `ids` must be a list of texts or whole numbers. {HOW_TO_WRITE}")
    names = (np.char.decode(ids, errors="replace") if ids.dtype.kind == "S" else ids).astype(str)
    if vectors.dtype.kind not in "fiub":
        raise InputError(f"{path}: the vectors are {vectors.dtype}, not numbers. {HOW_TO_WRITE}")
    if vectors.ndim not in {2, 3} or len(vectors) != len(ids) or not vectors.size:
        beyond = names[len(vectors) :].tolist() if vectors.ndim > 1 else []
        raise InputError(
            f"{path}: the vectors have shape {vectors.shape}, and {len(ids):,} ids need "
            f"({len(ids)}, width){f': no row for {first_few(beyond)}' if beyond else ''}. "
            f"{HOW_TO_WRITE}"
        )

    def named(faulty: np.ndarray | np.bool) -> str:
        return first_few([f"row {row} ({names[row]})" for row in np.flatnonzero(faulty)])

    _, inverse, counts = np.unique(names, return_inverse=True, return_counts=True)
    if (repeated := counts[inverse] > 1).any():
        raise InputError(f"{path} repeats ids: {named(repeated)}. Give each id one row.")
    with np.errstate(over="ignore"):
        vectors = vectors.astype(np.float32, copy=False).reshape(len(ids), -1, vectors.shape[-1])
    if (broken := ~np.isfinite(vectors).all(axis=(1, 2))).any():
        raise InputError(f"{path} holds NaN or infinity in {named(broken)}. Compute them again.")
    return names.tolist(), vectors


def _arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """`ids`, and `vectors` or else the only other array."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            others = ["vectors"] if "vectors" in arrays else sorted(set(arrays) - {"ids"})
            if "ids" not in arrays or len(others) != 1:
                raise InputError(
                    f"{path} holds {first_few(list(arrays)) or 'nothing'}. {HOW_TO_WRITE}"
                )
            return arrays["ids"], arrays[others[0]]
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause = str(error)
        if "allow_pickle" in cause:
            cause = "it holds Python objects, such as a pandas column or rows of unequal length"
        raise InputError(f"{path} cannot be read: {cause}. {HOW_TO_WRITE}") from error
