import keras
import numpy as np
import pytest

from evaluator.errors import InputError
from submission_kit.vision.backbones.building import build_backbone, build_encoder, scale_pixels
from submission_kit.vision.encoders import ENCODERS

PIXELS = np.random.default_rng(0).uniform(0, 255, (1, 224, 224, 3)).astype("float32")
FAMILIES = {
    "DenseNet121": "densenet",
    "DenseNet201": "densenet",
    "ResNet50": "resnet",
    "ResNet152V2": "resnet_v2",
    "InceptionV3": "inception_v3",
    "InceptionResNetV2": "inception_resnet_v2",
    "Xception": "xception",
    "ResNet152": "resnet",
    "VGG19": "vgg19",
    "NASNetLarge": "nasnet",
    "EfficientNetB0": "efficientnet",
    "EfficientNetB7": "efficientnet",
}


@pytest.mark.parametrize(("name", "family"), FAMILIES.items())
def test_each_encoder_gets_its_documented_scaling(name, family):
    expected = getattr(keras.applications, family).preprocess_input(PIXELS.copy())
    np.testing.assert_allclose(scale_pixels(PIXELS, ENCODERS[name].scaling), expected, atol=1e-4)


def test_efficientnet_equals_the_one_that_keras_builds_for_imagenet(tmp_path, monkeypatch):
    file = tmp_path / "b0.weights.h5"
    plain = keras.applications.EfficientNetB0(include_top=False, weights=None)
    plain.save_weights(file)
    with monkeypatch.context() as patch:
        patch.setattr("keras.src.utils.file_utils.get_file", lambda *_, **__: file)
        patch.setattr(keras.Model, "load_weights", lambda *_: None)
        theirs = keras.applications.EfficientNetB0(include_top=False, pooling="avg")
    theirs.set_weights(plain.get_weights())
    expected = np.asarray(theirs(PIXELS))
    ours = build_encoder("EfficientNetB0", file)(PIXELS)
    np.testing.assert_allclose(ours, expected, atol=1e-4 * np.abs(expected).max())

    # A tagger saves the backbone with its added layer, and that file is loaded like any other.
    build_backbone("EfficientNetB0", file).save_weights(tuned := tmp_path / "tuned.weights.h5")
    np.testing.assert_array_equal(build_encoder("EfficientNetB0", tuned)(PIXELS), ours)


def test_a_file_of_other_weights_is_refused(tmp_path):
    (tmp_path / "page.h5").write_text("<html>")
    with pytest.raises(InputError, match="does not hold weights for Xception"):
        build_backbone("Xception", tmp_path / "page.h5")


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if n == "EfficientNetB0" else pytest.mark.slow) for n in ENCODERS],
)
def test_every_encoder_exports_and_equals_keras(tmp_path, name):
    from submission_kit.store.weights import resolve
    from submission_kit.vision.encoders import FeatureSpec
    from submission_kit.vision.runtime.embedding import Encoders

    encoder, file = ENCODERS[name], tmp_path / "random.weights.h5"
    build_backbone(name, None).save_weights(file)
    spec = FeatureSpec(name, str(file), patches=True)
    pixels = np.random.default_rng(0).integers(0, 256, (1, encoder.size, encoder.size, 3))
    expected, exported = (
        Encoders(((spec, resolve(spec.source)),), engine, "float32").load(threads=1)[spec](pixels)
        for engine in ("keras", "openvino")
    )
    assert expected.shape == (1, encoder.grid**2, encoder.width)
    np.testing.assert_allclose(exported, expected, atol=1e-3 * np.abs(expected).max())
