"""Pixel values of any depth as 8-bit levels, in a way that a few extreme pixels cannot upset."""

import numpy as np

SCANNER_DEPTHS = (8, 10, 12, 14, 16)
SATURATED = 2**16 - 1
# Scanners fill the corners outside their field of view with this, and do not always say so.
USUAL_PADDING = -(2**15)
OUTLIER_SHARE = 0.001
# How far an extreme value may lie from the rest, as a share of their range, and still count.
OUTLIER_DISTANCE = 0.25


def to_eight_bits(pixels: np.ndarray) -> np.ndarray:
    """Scale from the scanner's depth, which 16-bit files do not record.

    An image whose bright pixels reach the upper half of a depth's range has that depth. Between
    two depths the white level is interpolated, so that brightness never jumps.
    """
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "f" or pixels.min() < 0 or pixels.max() > SATURATED:
        return stretch(pixels)
    lit = pixels[(pixels > 0) & (pixels < SATURATED)]
    bright = np.quantile(lit, 1 - OUTLIER_SHARE, method="lower") if lit.size else SATURATED
    halves = [level for depth in SCANNER_DEPTHS for level in (2 ** (depth - 1), 2**depth - 1)]
    return _scaled(pixels, 0, np.interp(bright, halves, np.repeat(halves[1::2], 2)))


def stretch(pixels: np.ndarray, padding: np.ndarray | None = None) -> np.ndarray:
    """Spread the values from black to white. Padding and far outliers do not set the range."""
    values = pixels.astype(np.float32)
    counts = np.isfinite(values) & (values != USUAL_PADDING)
    counted = values[counts if padding is None else counts & ~padding]
    if not counted.size:
        return np.zeros(pixels.shape, np.uint8)
    low = np.quantile(counted, OUTLIER_SHARE, method="higher")
    high = np.quantile(counted, 1 - OUTLIER_SHARE, method="lower")
    if high > low:
        margin = OUTLIER_DISTANCE * (high - low)
        counted = counted[(counted >= low - margin) & (counted <= high + margin)]
    return _scaled(np.nan_to_num(values, nan=counted.min()), counted.min(), counted.max())


def _scaled(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    above_black = pixels.astype(np.float32).clip(np.float32(black), np.float32(white)) - black
    return np.rint(above_black * np.float32(255 / (white - black or 1))).astype(np.uint8)
