"""The real weights, against the outputs of the PyTorch originals."""

import json
from pathlib import Path

import numpy as np
import pytest

from submission_kit.datasets.demo import scans
from submission_kit.nearest import normalised
from submission_kit.store.weights import UnreachableWeights, resolve
from submission_kit.vision.encoders import ENCODERS, FeatureSpec
from submission_kit.vision.framing import resized
from submission_kit.vision.runtime.embedding import Encoders

GOLDEN = json.loads((Path(__file__).parents[1] / "golden/pretrained.json").read_text())
pytestmark = pytest.mark.download


def fetched(name):
    try:
        return resolve(ENCODERS[name].hub)
    except UnreachableWeights as reason:
        pytest.skip(str(reason))


def loaded(name, engine, precision):
    spec = FeatureSpec(name)
    return Encoders(((spec, fetched(name)),), engine, precision).load(threads=1)[spec]


def golden_pixels(encoder):
    """The golden input, which is already scaled, taken back to the range of pixels."""
    y, x, c = np.indices((encoder.size, encoder.size, 3))
    scaled = np.sin(0.05 * x + c) + 0.7 * np.sin(0.083 * y + 2 * c)
    scaled += 0.4 * np.sin(0.002 * x * y + 0.31 * x)
    if encoder.scaling == "tf":
        return (scaled[None] + 1) * 127.5
    return (scaled[None] * (0.229, 0.224, 0.225) + (0.485, 0.456, 0.406)) * 255


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("DenseNet121", "keras"),
        ("DenseNet121", "openvino"),
        ("DenseNet201", "keras"),
        ("InceptionResNetV2", "keras"),
        ("TorchResNet50", "keras"),
        ("DINOv2", "openvino"),
    ],
)
def test_encoder_matches_the_original(name, engine):
    encode = loaded(name, engine, "float32")
    golden = GOLDEN["image_models"][ENCODERS[name].hub.repository]
    expected = golden["features"] + golden.get("patch_mean_features", [])
    np.testing.assert_allclose(encode(golden_pixels(ENCODERS[name]))[0], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("engine", "precision", "least"),
    [
        ("openvino", "bfloat16", 0.999),
        pytest.param("keras", "bfloat16", 0.99, marks=pytest.mark.slow),
        pytest.param("openvino", "int8", 0.98, marks=pytest.mark.slow),
    ],
)
def test_a_faster_precision_stays_close_to_float32(engine, precision, least):
    pictures = [scan.convert("RGB") for scan in scans(4, np.random.default_rng(1))]
    pixels = np.stack([resized(picture, FeatureSpec("DenseNet121")) for picture in pictures])
    exact, fast = (
        normalised(loaded("DenseNet121", *how)(pixels))
        for how in (("openvino", "float32"), (engine, precision))
    )
    assert (exact * fast).sum(axis=1).min() > least
