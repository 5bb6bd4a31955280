"""The real weights, against the outputs of the PyTorch originals."""

import json
from pathlib import Path

import numpy as np
import pytest

from submission_kit.vision.encoders import ENCODERS, FeatureSpec
from submission_kit.vision.engines import keras_engines, openvino_engines
from submission_kit.vision.weights import UnreachableWeights, resolve

GOLDEN = json.loads((Path(__file__).parents[1] / "golden/pretrained.json").read_text())
pytestmark = pytest.mark.download


def fetched(name):
    try:
        return resolve(ENCODERS[name].hub)
    except UnreachableWeights as reason:
        pytest.skip(str(reason))


def golden_pixels(encoder):
    """The golden input, which is already scaled, taken back to the range of pixels."""
    y, x, c = np.indices((encoder.size, encoder.size, 3))
    scaled = np.sin(0.05 * x + c) + 0.7 * np.sin(0.083 * y + 2 * c)
    scaled += 0.4 * np.sin(0.002 * x * y + 0.31 * x)
    if encoder.scaling == "tf":
        return (scaled[None] + 1) * 127.5
    return (scaled[None] * (0.229, 0.224, 0.225) + (0.485, 0.456, 0.406)) * 255


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("DenseNet121", keras_engines),
        ("DenseNet121", openvino_engines),
        ("DenseNet201", keras_engines),
        ("InceptionResNetV2", keras_engines),
        ("TorchResNet50", keras_engines),
        ("DINOv2", openvino_engines),
    ],
)
def test_encoder_matches_the_original(name, load):
    (engine,) = load([(FeatureSpec(name), fetched(name))], "float32")
    golden = GOLDEN["image_models"][ENCODERS[name].hub.repository]
    expected = golden["features"] + golden.get("patch_mean_features", [])
    np.testing.assert_allclose(engine(golden_pixels(ENCODERS[name]))[0], expected, atol=1e-3)
