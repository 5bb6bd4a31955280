"""Any medical image file as upright 8-bit RGB pixels, with none of the file's metadata."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from evaluator.errors import InputError
from evaluator.formats.ids import has_dicom_prefix
from submission_kit.datasets.grey_levels import to_eight_bits

# A mammogram has about 30 million.
MAX_PIXELS = 80_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
WHITE_IS_ZERO = 0
# Pillow keeps the upper 8 bits of 16-bit colour, which stay below this for a scan of 14 bits.
DIMMEST_DEEP_COLOUR = 64


def load_image(path: Path, *, at_least: int | None = None) -> Image.Image:
    """Decode `path`. With `at_least`, a JPEG may come reduced, to sides of that many pixels."""
    try:
        image = _read(path, at_least).convert("RGB")
    except UnidentifiedImageError as error:
        cause = "the file is empty" if path.stat().st_size == 0 else "not an image"
        raise InputError(f"{path}: {cause}") from error
    except Exception as error:  # Decoders raise a dozen types on damaged files.
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    # A comment can name the patient, and Pillow would write it into every copy.
    image.info = {}
    return image


def _read(path: Path, at_least: int | None) -> Image.Image:
    if has_dicom_prefix(path):
        return _read_dicom(path)
    try:
        return _read_picture(path, at_least)
    except UnidentifiedImageError:
        # Old DICOM files have no prefix, and only their name tells what they are.
        if path.suffix.lower() in {".dcm", ".dicom"} and path.stat().st_size:
            return _read_dicom(path)
        raise


def _read_picture(path: Path, at_least: int | None) -> Image.Image:
    with Image.open(path, formats=FORMATS) as opened:
        _check_size(*opened.size, _count_frames(opened))
        has_deep_samples = any(";16" in str(tile.args) for tile in opened.tile)
        if at_least:
            opened.draft(None, (at_least, at_least))
        tags = opened.tag_v2 if isinstance(opened, TiffImagePlugin.TiffImageFile) else None
        inverted = tags and tags.get(ExifTags.Base.PhotometricInterpretation) == WHITE_IS_ZERO
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, and it inverts only files of up to 8 bits.
        grey = to_eight_bits(np.asarray(image))
        return Image.fromarray(255 - grey if inverted else grey)
    if has_deep_samples and np.asarray(image.convert("RGB")).max() < DIMMEST_DEEP_COLOUR:
        raise ValueError(
            "its 16-bit colours would be read as almost black; save it as grey or 8-bit"
        )
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _read_dicom(path: Path) -> Image.Image:
    from submission_kit.datasets.dicom import read_dicom

    return Image.fromarray(read_dicom(path, _check_size))


def _count_frames(opened: Image.Image) -> int:
    """The pictures in a file, without the smaller copies that cameras and slide scanners add."""
    if opened.format == "MPO":
        return 1
    if not isinstance(opened, TiffImagePlugin.TiffImageFile):
        return getattr(opened, "n_frames", 1)
    kinds = [
        opened.tag_v2.get(ExifTags.Base.NewSubfileType, 0) for _ in ImageSequence.Iterator(opened)
    ]
    opened.seek(0)
    return 1 + sum(not kind & 1 for kind in kinds[1:])


def _check_size(width: int, height: int, frames: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")
    if frames > 1:
        raise ValueError(f"it has {frames} frames or pages; export the one to caption")
