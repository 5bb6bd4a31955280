"""A single-frame DICOM file as the 8-bit picture that a viewer would show (PS3.3, C.11)."""

from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_windowing

from submission_kit.datasets.grey_levels import USUAL_PADDING, stretch, to_eight_bits

# By (implicit value representation, little endian), for files that do not name their syntax.
PLAIN_SYNTAXES: dict[object, uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
SYNTAXES_OF_THE_EXTRA = (
    uid.JPEGExtended12Bit,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    *uid.JPEGLSTransferSyntaxes,
)


def read_dicom(path: Path, check_size: Callable[[int, int, int], None]) -> np.ndarray:
    """The 8-bit pixels. `check_size` gets the width, height and frames before any is decoded."""
    header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
    if "Columns" not in header or "Rows" not in header:
        is_dicom = header.preamble is not None or "SOPClassUID" in header
        raise ValueError("this DICOM file holds no picture" if is_dicom else "not an image")
    check_size(header.Columns, header.Rows, int(header.get("NumberOfFrames") or 1))

    scan = pydicom.dcmread(path, force=True)
    pixels = _decoded(scan)
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        return to_eight_bits(apply_color_lut(pixels, scan))
    if not scan.PhotometricInterpretation.startswith("MONOCHROME"):
        return to_eight_bits(pixels)

    padding = _padding(pixels, scan)
    # pydicom computes a table's indices in the pixels' own type, where they can overflow.
    wide = pixels if pixels.dtype.kind == "f" else pixels.astype(np.int64)
    shown = _values_of_interest(apply_modality_lut(wide, scan), scan)
    grey = stretch(shown, padding | (wide == USUAL_PADDING))
    if scan.PhotometricInterpretation == "MONOCHROME1":
        grey = 255 - grey
    grey[padding] = 0
    return grey


def _decoded(scan: pydicom.FileDataset) -> np.ndarray:
    if not scan.file_meta.get("TransferSyntaxUID"):
        scan.file_meta.TransferSyntaxUID = PLAIN_SYNTAXES[scan.original_encoding]
    syntax = scan.file_meta.TransferSyntaxUID
    try:
        return scan.pixel_array
    except RuntimeError as error:
        if syntax not in SYNTAXES_OF_THE_EXTRA or find_spec("libjpeg"):
            raise
        raise ValueError(
            "its kind of JPEG needs a decoder that is licensed under the GPL, and so is optional. "
            "Install it with `pip install '.[dicom]'` in the kit's folder"
        ) from error


def _padding(pixels: np.ndarray, scan: pydicom.Dataset) -> np.ndarray:
    """Where the file says that there is no picture."""
    first, last = scan.get("PixelPaddingValue"), scan.get("PixelPaddingRangeLimit")
    if not isinstance(first, int):
        return np.zeros(pixels.shape, bool)
    # Writers often give a signed value as unsigned, and the cast undoes that.
    limits = np.array([first, last if isinstance(last, int) else first])
    limits = limits.astype(np.int16 if pixels.dtype.kind == "i" else np.uint16)
    return (pixels >= limits.min()) & (pixels <= limits.max())


def _values_of_interest(values: np.ndarray, scan: pydicom.Dataset) -> np.ndarray:
    """Apply the file's VOI table, or else its window if that is usable."""
    table = (scan.get("VOILUTSequence") or [pydicom.Dataset()])[0]
    if table.get("LUTDescriptor") and table.get("LUTData"):
        # Not pydicom's `apply_voi`, which keeps only 8 bits of an index into an 8-bit table.
        size, first, _ = table.LUTDescriptor
        entries = table.LUTData
        if isinstance(entries, bytes):
            word = "<u2" if scan.original_encoding[1] else ">u2"
            entries = np.frombuffer(entries, word if len(entries) >= 2 * (size or 2**16) else "u1")
        return np.take(entries, np.rint(values).astype(np.int64) - first, mode="clip")
    if scan.get("WindowCenter") is not None and scan.get("WindowWidth") is not None:
        with suppress(ValueError):
            return apply_windowing(values, scan)
    return values
