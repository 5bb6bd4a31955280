"""Encoders by hub name or folder, against what transformers and open_clip compute."""

import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save_file

from evaluator.errors import InputError
from submission_kit.store.weights import UnreachableWeights, resolve
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank
from submission_kit.vision.framing import resized
from submission_kit.vision.toy import ToyFeatureBank

GOLDEN = json.loads((Path(__file__).parents[1] / "golden/hub_encoders.json").read_text())
peer = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("peer_encoders.py"))))
SMALL = ["dinov2", "registers", "vit", "siglip", "open_clip"]
slow = pytest.mark.slow


def saved(name, folder):
    folder.mkdir(exist_ok=True)
    for file, content in GOLDEN[name]["files"].items():
        (folder / file).write_text(json.dumps(content))
    weights = "open_clip_model" if name == "open_clip" else "model"
    save_file(peer.random_tensors(GOLDEN[name]["shapes"]), folder / f"{weights}.safetensors")
    return str(folder)


def by_keras(spec):
    from submission_kit.vision.backbones.building import build_encoder

    pixels = np.stack([resized(picture, spec) for picture in peer.pictures()])
    model = build_encoder(spec.encoder, resolve(spec.source).path, patches=spec.patches)
    return np.asarray(model(pixels.astype("float32")))


def assert_golden(features, name, patches=False):
    expected = GOLDEN[name]["patches" if patches else "pooled"]
    np.testing.assert_allclose(peer.sample(features), expected, atol=2e-4)


@pytest.fixture
def digests(tmp_path):
    paths = {tmp_path / f"{number}.png": str(number) for number in range(2)}
    for path, picture in zip(paths, peer.pictures(), strict=True):
        picture.save(path)
    return paths


@pytest.mark.parametrize("patches", [False, True])
@pytest.mark.parametrize("name", SMALL)
def test_a_folder_gives_its_librarys_features(tmp_path, name, patches):
    spec = FeatureSpec(saved(name, tmp_path), patches=patches)
    features = by_keras(spec)
    assert features.shape[1:] == FeatureBank({}, {}).shape(spec)
    assert_golden(features, name, patches)


@slow
def test_every_family_goes_through_openvino(tmp_path, digests, empty_cache):
    specs = {
        FeatureSpec(saved(name, tmp_path / name), patches=patches): name
        for name in SMALL
        for patches in (False, True)
    }
    bank = FeatureBank(digests, {})
    bank.prepare(list(specs), digests)
    assert bank.engine == "openvino"
    for spec, name in specs.items():
        assert_golden(bank.read(spec, list(digests)), name, spec.patches)


@pytest.mark.download
@pytest.mark.parametrize(
    "name",
    [
        "facebook/dinov2-small",
        pytest.param("google/vit-base-patch16-224", marks=slow),
        pytest.param("SigLIP", marks=slow),
    ],
)
def test_a_hub_name_gives_transformers_features_through_openvino(digests, name):
    try:
        assert_golden(FeatureBank(digests, {}).read(FeatureSpec(name), list(digests)), name)
    except UnreachableWeights as reason:
        pytest.skip(str(reason))


@pytest.mark.parametrize("name", ["dinov2", "vit", "siglip"])
def test_a_preset_of_kerashub_is_an_encoder(tmp_path, name):
    import keras_hub

    spec, preset = FeatureSpec(saved(name, tmp_path / name)), tmp_path / "preset"
    backbone = FeatureBank({}, {}).backbone(spec).layers[2]
    if name == "siglip":
        text_tower = keras_hub.models.SigLIPTextEncoder(8, 16, 16, 1, 2, 8)
        backbone = keras_hub.models.SigLIPBackbone(backbone, text_tower)
    backbone.save_to_preset(preset)
    steps = spec.architecture.config.preprocessing
    keras_hub.layers.ImageConverter(
        (32, 32), steps.scale, steps.offset, False, interpolation=steps.resampling.name.lower()
    ).save_to_preset(preset)
    if name == "dinov2":  # A preset cannot describe its crop.
        file = tmp_path / "dinov2/preprocessor_config.json"
        uncropped = {"do_center_crop": False, "size": 32}
        file.write_text(json.dumps(json.loads(file.read_text()) | uncropped))
    expected = by_keras(FeatureSpec(spec.encoder))
    np.testing.assert_allclose(by_keras(FeatureSpec(str(preset))), expected, atol=1e-5)


def test_a_fine_tuned_model_loads_as_it_was_saved(tmp_path):
    from submission_kit.vision.backbones.building import freeze_all_but

    spec, file = FeatureSpec(saved("dinov2", tmp_path)), tmp_path / "tuned.weights.h5"
    backbone = FeatureBank({}, {}).backbone(spec)
    for variable in backbone.trainable_weights:
        variable.assign(variable * 0.9 + 0.01)
    backbone.save_weights(file)
    pixels = np.stack([resized(picture, spec) for picture in peer.pictures()]).astype("float32")
    reloaded = by_keras(FeatureSpec(spec.encoder, str(file)))
    np.testing.assert_allclose(reloaded, np.asarray(backbone(pixels))[:, 0, 0], atol=1e-6)

    freeze_all_but(backbone, 1)
    last_block = backbone.layers[2].encoder.layers[-1]
    assert list(map(id, backbone.trainable_weights)) == list(map(id, last_block.weights))


def test_planning_and_reading_a_model_import_no_keras(tmp_path):
    script = f"""
import sys
from submission_kit.store.weights import resolve
from submission_kit.vision.feature_bank import FeatureBank, FeatureSpec
spec = FeatureSpec({saved("siglip", tmp_path)!r})
resolve(spec.source)
print(FeatureBank({{}}, {{}}).shape(spec), "keras" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "(16,) False\n"


def test_a_trial_downloads_no_model(digests):
    assert ToyFeatureBank(digests).read(FeatureSpec("BiomedCLIP"), list(digests)).shape == (2, 32)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "bert"}, "its type is 'bert'"),
        ({"hidden_act": "relu"}, "its hidden_act is 'relu'"),
        ({"image_size": 64}, "takes 64 pixels"),
        ({"hidden_size": "wide"}, "hidden_size"),
        ({"num_hidden_layers": 3}, "does not hold weights.*layer.2"),
    ],
)
def test_a_model_that_would_compute_something_else_is_refused(tmp_path, change, cause):
    spec = FeatureSpec(saved("vit", tmp_path))
    (tmp_path / "config.json").write_text(
        json.dumps(GOLDEN["vit"]["files"]["config.json"] | change)
    )
    with pytest.raises(InputError, match=cause):
        by_keras(spec)
