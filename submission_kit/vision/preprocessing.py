"""How a pretrained model wants its images resized, cropped and scaled, as its own files say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from submission_kit.store.model_folder import read_config

# Each is a mean and a standard deviation, of pixels from 0 to 1.
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
OPENAI_CLIP = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
HALVES = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
# A thinner image is cut first, as resizing it by its shorter side could take gigabytes.
LONGEST_RATIO = 32


@dataclass(frozen=True)
class Preprocessing:
    """Resize to `resized` pixels, keep the central `size`, and compute `pixel * scale + offset`.

    Attributes:
        keeps_shape: `resized` is the shorter side. Otherwise the image is squashed to a square.
        rounds_crop: torchvision rounds the crop's corner, where transformers rounds it down.
        assumed: the model's folder does not say, so these are its family's usual values.
    """

    size: int
    resized: int
    keeps_shape: bool
    resampling: Image.Resampling
    scale: tuple[float, ...]
    offset: tuple[float, ...]
    rounds_crop: bool = False
    assumed: bool = False

    def frame(self, image: Image.Image) -> np.ndarray:
        sides = np.array(image.size)
        if self.keeps_shape and sides.max() > LONGEST_RATIO * sides.min():
            image = _centre(image, np.minimum(sides, LONGEST_RATIO * sides.min()), np.floor)
            sides = np.array(image.size)
        width, height = sides * self.resized // (sides.min() if self.keeps_shape else sides)
        image = image.resize((int(width), int(height)), self.resampling)
        rounding = np.rint if self.rounds_crop else np.floor
        return np.asarray(_centre(image, np.array([self.size, self.size]), rounding))


def _centre(image: Image.Image, sides: np.ndarray, rounding: np.ufunc) -> Image.Image:
    left, top = rounding((image.size - sides) / 2).astype(int).tolist()
    return image.crop((left, top, left + int(sides[0]), top + int(sides[1])))


def of_transformers(folder: Path, family: str, size: int) -> Preprocessing:
    steps = _usual(family, size)
    if not (folder / "preprocessor_config.json").is_file():
        return steps
    config = read_config(folder, "preprocessor_config.json")
    config = {name: value for name, value in config.items() if value is not None}
    crops, asked = config.get("do_center_crop", "crop_size" in config), config.get("size", size)
    keeps_shape = "shortest_edge" in asked if isinstance(asked, dict) else crops
    resized = side_of(asked)
    size = side_of(config.get("crop_size", size)) if crops else resized
    mean, deviation = IMAGENET if family == "dinov2" else HALVES
    mean, deviation = config.get("image_mean", mean), config.get("image_std", deviation)
    unit = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
    normalises = config.get("do_normalize", True)
    scaling = _standardising(mean, deviation, unit) if normalises else _standardising(0, 1, unit)
    resampling = Image.Resampling(config.get("resample", steps.resampling))
    return Preprocessing(size, max(size, resized), keeps_shape, resampling, *scaling)


def of_open_clip(config: dict[str, Any], size: int) -> Preprocessing:
    if (mode := config.get("resize_mode", "shortest")) not in {"shortest", "squash"}:
        raise ValueError(f"its resize_mode is {mode!r}")
    resampling = Image.Resampling[config.get("interpolation", "bicubic").upper()]
    scaling = _standardising(config.get("mean", OPENAI_CLIP[0]), config.get("std", OPENAI_CLIP[1]))
    return Preprocessing(size, size, mode == "shortest", resampling, *scaling, rounds_crop=True)


def of_keras_hub(folder: Path, family: str, size: int) -> Preprocessing:
    if not (folder / "image_converter.json").is_file():
        return _usual(family, size)
    config = read_config(folder, "image_converter.json")["config"]
    return replace(
        _usual(family, size),
        keeps_shape=config.get("crop_to_aspect_ratio", True),
        resampling=Image.Resampling[config.get("interpolation", "bilinear").upper()],
        scale=_per_channel(config.get("scale") or 1),
        offset=_per_channel(config.get("offset") or 0),
        assumed=False,
    )


def side_of(size: Any) -> int:
    """The side of a square, however a config spells it."""
    if isinstance(size, dict):
        size = size.get("__tuple__") or size.get("config", {}).get("value") or list(size.values())
    sides = set(np.ravel(size)[:2].tolist())
    if len(sides) != 1:
        raise ValueError(f"{size} is not a square")
    return int(sides.pop())


def _usual(family: str, size: int) -> Preprocessing:
    resampling = Image.Resampling.BILINEAR if family == "vit" else Image.Resampling.BICUBIC
    scaling = _standardising(*(IMAGENET if family == "dinov2" else HALVES))
    return Preprocessing(size, size, False, resampling, *scaling, assumed=True)


def _standardising(
    mean: float | Sequence[float], deviation: float | Sequence[float], unit: float = 1 / 255
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The scale and offset that give `(pixel * unit - mean) / deviation`."""
    return _per_channel(np.divide(unit, deviation)), _per_channel(-np.divide(mean, deviation))


def _per_channel(values: Any) -> tuple[float, ...]:
    return tuple(np.broadcast_to(np.asarray(values, float), 3).tolist())
