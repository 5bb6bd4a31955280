import json
import shutil
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import submission_kit
from evaluator.errors import InputError
from submission_kit.cli import main
from submission_kit.concepts.patch_head import DINOV2
from submission_kit.datasets.opening import open_dataset
from submission_kit.pipeline import pretrained
from submission_kit.store import weights
from submission_kit.vision.encoders import MODEL_NAMES
from submission_kit.vision.runtime import engines


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep tests out of the user's cache and Keras folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SUBMISSION_KIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("KERAS_HOME", str(tmp_path_factory.mktemp("keras")))
        patch.setenv("SUBMISSION_KIT_ENGINE", "openvino")
        yield


@pytest.fixture(autouse=True)
def offline_unless_marked(request, monkeypatch):
    if not any(request.node.get_closest_marker(mark) for mark in ("download", "slow")):
        # The hub's client reads this once, on import, and marked tests must find it unset.
        import huggingface_hub.constants  # noqa: F401

        monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SUBMISSION_KIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run `submission-kit` in an empty folder. An exception that escapes it fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def demo_copy(tmp_path):
    """The demo as a user's own folder."""
    return shutil.copytree(open_dataset("demo").root, tmp_path / "scans")


@pytest.fixture
def run_or_skip():
    """`run`, for a test that is skipped if the hub refuses its weights."""

    def attempt(*arguments, **options):
        try:
            return submission_kit.run(*arguments, **options)
        except InputError as error:
            if "lacks pretrained weights" not in str(error):
                raise
            pytest.skip(str(error))

    return attempt


@pytest.fixture
def cheap_encoders(monkeypatch, tmp_path):
    """Real runs in a second: each encoder is a random projection of a thumbnail.

    Returns the number of images that each has been given.
    """
    seen = Counter()

    def engine(spec):
        grid, width = spec.architecture.grid, spec.architecture.width
        kernel = np.random.default_rng(list(spec.encoder.encode())).normal(size=(256, width))

        def run(pixels):
            seen[spec.encoder] += len(pixels)
            small = [Image.fromarray(image[..., 0]).resize((16, 16)) for image in pixels]
            pooled = np.stack([np.abs(np.ravel(image) / 255 @ kernel) for image in small])
            pooled = pooled.astype(np.float32)
            return np.repeat(pooled[:, None], grid * grid, 1) if spec.patches else pooled

        return run

    def resolve(source, **_):
        if isinstance(source, weights.HubFile) or getattr(source, "name", "") in stand_ins:
            return weights.Weights(tmp_path, getattr(source, "address", ""), source.repository)
        return weights.resolve(source)

    # The runs' default models from the hub become a small one, of which only the config is read.
    stand_ins, folder = {MODEL_NAMES["SigLIP"], DINOV2}, weights.PretrainedModel.folder
    small = tmp_path / ".small-model"
    small.mkdir()
    sizes = {"model_type": "siglip", "hidden_size": 96, "image_size": 32}
    (small / "config.json").write_text(json.dumps(sizes))
    (small / "preprocessor_config.json").write_text("{}")
    monkeypatch.setattr(
        weights.PretrainedModel,
        "folder",
        lambda model, **options: small if model.name in stand_ins else folder(model, **options),
    )
    monkeypatch.setattr(engines, "openvino_engines", lambda all, *_: [engine(s) for s, _ in all])
    monkeypatch.setattr(pretrained, "resolve", resolve)
    monkeypatch.setenv("SUBMISSION_KIT_CACHE", str(tmp_path / "cache"))
    return seen
