"""Any medical image file as upright 8-bit RGB."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from evaluator.errors import InputError

# A mammogram has about 30 million.
MAX_PIXELS = 80_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000", "PPM")
SCANNER_DEPTHS = (8, 10, 12, 14, 16)


def load_image(path: Path, *, quick: bool = False) -> Image.Image:
    """Decode `path`. With `quick`, a JPEG is read whole but at an eighth of its size."""
    try:
        is_dicom = path.suffix.lower() in {".dcm", ".dicom"}
        return _read_dicom(path) if is_dicom else _read_picture(path, quick)
    except UnidentifiedImageError as error:
        cause = "the file is empty" if path.stat().st_size == 0 else "not an image"
        raise InputError(f"{path}: {cause}") from error
    except Exception as error:  # Decoders raise a dozen types on damaged files.
        raise InputError(f"{path}: {error}") from error


def _read_picture(path: Path, quick: bool) -> Image.Image:
    with Image.open(path, formats=FORMATS) as opened:
        _check_size(*opened.size)
        if quick:
            opened.draft(None, (1, 1))
        image = ImageOps.exif_transpose(opened)
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a deep image white.
        image = Image.fromarray(_to_eight_bits(np.asarray(image)))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _read_dicom(path: Path) -> Image.Image:
    import pydicom
    from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, pixel_array

    header = pydicom.dcmread(path, stop_before_pixels=True)
    _check_size(header.Columns, header.Rows)
    frames = int(header.get("NumberOfFrames") or 1)
    if frames > 1:
        raise ValueError(f"it has {frames} frames; export the one to caption")
    pixels = pixel_array(path)
    interpretation = header.PhotometricInterpretation
    if interpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, header)
    if not interpretation.startswith("MONOCHROME"):
        return Image.fromarray(_to_eight_bits(pixels))
    grey = _stretch(apply_voi_lut(apply_modality_lut(pixels, header), header))
    return Image.fromarray(255 - grey if interpretation == "MONOCHROME1" else grey).convert("RGB")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")


def _to_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale from the smallest scanner depth that holds the values, as files do not record it."""
    if pixels.dtype.kind == "f" or pixels.min() < 0 or pixels.max() >= 2**16:
        return _stretch(pixels)
    depth = next(depth for depth in SCANNER_DEPTHS if int(pixels.max()) < 2**depth)
    return np.rint(pixels * np.float32(255 / (2**depth - 1))).astype(np.uint8)


def _stretch(pixels: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(pixels.astype(np.float32))
    return np.rint((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8)
