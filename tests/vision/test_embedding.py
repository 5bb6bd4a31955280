"""How images get to an engine: memory, batches, decoding and the time left."""

import subprocess
import weakref
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from submission_kit.store import keys
from submission_kit.store.weights import Weights
from submission_kit.vision import feature_bank
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.runtime import embedding, engines, export
from submission_kit.vision.toy import ToyFeatureBank, toy_engine

SPEC = FeatureSpec("DenseNet121")
WEIGHTS = Weights(Path(), "", "digest")


def noise(folder, side):
    pixels = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    Image.fromarray(pixels).save(path := folder / f"{side}.jpg")
    return path


def test_a_task_does_not_hold_its_images_at_full_size(monkeypatch):
    decoded, alive = [], []

    def load_image(path, **_):
        alive.append(sum(reference() is not None for reference in decoded))
        decoded.append(weakref.ref(image := Image.new("RGB", (300, 300))))
        return image

    monkeypatch.setattr(embedding, "load_image", load_image)
    jobs = [embedding.Job(str(number), Path(), (SPEC,)) for number in range(32)]
    assert len(embedding.embed({SPEC: toy_engine(SPEC)}, jobs)[SPEC]) == 32
    assert max(alive) <= 1


def test_keras_meets_one_size_of_batch(monkeypatch):
    from submission_kit.vision.backbones import building

    sizes = set()
    model = SimpleNamespace(predict_on_batch=lambda batch: sizes.add(len(batch)) or batch[:, 0, 0])
    monkeypatch.setattr(building, "build_encoder", lambda *_, **__: model)
    (run,) = engines.keras_engines([(SPEC, WEIGHTS)], "float32")
    for count in (1, 16, 21):
        pixels = np.arange(count).reshape(-1, 1, 1, 1)
        assert run(pixels).ravel().tolist() == list(range(count))
    assert len(sizes) == 1


def test_the_clock_of_the_time_left_starts_after_loading(tmp_path, monkeypatch, empty_cache):
    events = []

    @contextmanager
    def progress(*_):
        events.append("clock")
        yield lambda count: None

    monkeypatch.setattr(feature_bank, "progress", progress)
    monkeypatch.setattr(embedding, "load_image", lambda *_, **__: events.append("image") or image)
    image = Image.new("RGB", (8, 8))
    ToyFeatureBank({tmp_path: "a"}).prepare([SPEC], [tmp_path])
    assert events == ["image", "clock"]


@pytest.mark.parametrize(
    ("side", "encoder", "reduced"),
    [(900, "DenseNet121", True), (800, "DenseNet121", False), (900, "EfficientNetB7", False)],
)
def test_only_a_fast_precision_reduces_a_large_jpeg(tmp_path, empty_cache, side, encoder, reduced):
    image, spec = noise(tmp_path, side), FeatureSpec(encoder)
    exact, fast, as_in_format_1 = (
        ToyFeatureBank({image: "a"}, precision) for precision in ("float32", "int8", "int8")
    )
    as_in_format_1.reduces_jpegs = False
    expected = exact.read(spec, [image])
    assert np.array_equal(fast.read(spec, [image]), expected) != reduced
    assert np.array_equal(as_in_format_1.read(spec, [image]), expected)


def test_an_exporter_sees_no_gpu_and_follows_the_version_of_the_pixels(monkeypatch, empty_cache):
    seen = []
    done = SimpleNamespace(returncode=0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(subprocess, "run", lambda *_, env, **__: seen.append(env) or done)
    before = export.exported([(SPEC, WEIGHTS)], False)
    assert seen[0]["CUDA_VISIBLE_DEVICES"] == "-1"
    monkeypatch.setattr(keys, "PIXELS_VERSION", keys.PIXELS_VERSION + 1)
    assert export.exported([(SPEC, WEIGHTS)], False) != before


@pytest.mark.parametrize(("encoder", "shared"), [("DINOv2", True), ("DenseNet121", False)])
def test_a_transformer_is_not_quantised(monkeypatch, empty_cache, encoder, shared):
    monkeypatch.setattr(export, "_export_in_child", lambda _: None)
    monkeypatch.setattr(export, "version", str)
    requests = [(FeatureSpec(encoder), WEIGHTS)]
    assert (export.exported(requests, True) == export.exported(requests, False)) == shared
