"""An encoder's convolutions in 8 bits, by OpenVINO's own tool, NNCF.

It is calibrated on synthetic pictures. The result therefore depends on no data set, and an image
has the same features in every run.
"""

import logging
from typing import Any

import nncf
import numpy as np
import openvino
from nncf.quantization.range_estimator import RangeEstimatorParametersSet
from PIL import Image, ImageDraw, ImageFilter

from evaluator.errors import InputError
from submission_kit.datasets.demo import scans
from submission_kit.nearest import normalised

PICTURES_OF_EACH_KIND = 32
PICTURES_CHECKED = 16
# The mean cosine between features before and after. Below it, neighbours are no longer kept.
LEAST_AGREEMENT = 0.97
# These cost little, and a DenseNet's joined maps lose much when they must share one scale.
UNTOUCHED = ["Add", "Subtract", "Multiply", "Concat", "AvgPool", "MaxPool", "ReduceMean"]


def quantised(model: openvino.Model, name: str) -> openvino.Model:
    size, random = model.input().shape[1], np.random.default_rng(0)
    pictures = [
        np.asarray(picture.convert("RGB").resize((size, size)), np.float32)[None]
        for scan in scans(PICTURES_OF_EACH_KIND, random)
        for picture in (scan, _dead_leaves(size, random))
    ]
    nncf.set_log_level(logging.ERROR)
    smaller = nncf.quantize(
        model,
        nncf.Dataset(pictures),
        subset_size=len(pictures),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.IgnoredScope(types=UNTOUCHED, validate=False),
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            activations_range_estimator_params=RangeEstimatorParametersSet.MEAN_MINMAX
        ),
    )
    before, after = (_directions(of, pictures[:PICTURES_CHECKED]) for of in (model, smaller))
    if not (agreement := np.mean(np.sum(before * after, axis=1))) >= LEAST_AGREEMENT:
        raise InputError(
            f"{name} changes too much in 8 bits: its features' cosine with float32's is "
            f"{agreement:.2f}. Use --precision bfloat16."
        )
    return smaller


def _dead_leaves(size: int, random: np.random.Generator) -> Image.Image:
    """Overlapping discs of every size, which have the edges and textures of a real picture."""
    picture = Image.new("RGB", (size, size))
    pen = ImageDraw.Draw(picture)
    for radius in np.sort(1 + 3 * random.pareto(1.2, random.integers(100, 3000)))[::-1]:
        x, y = random.uniform(0, size, 2)
        colour = tuple(random.integers(0, 256, 3).tolist())
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), fill=colour)
    picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0, 2)))
    return picture.convert("L") if random.random() < 0.75 else picture


def _directions(model: openvino.Model, pictures: list[Any]) -> np.ndarray:
    compiled = openvino.compile_model(model, "CPU")
    return normalised(np.stack([compiled(picture)[0].ravel() for picture in pictures]))
