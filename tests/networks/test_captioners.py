"""The three networks as runs. `tests/pipeline` gives every definition a trial."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

from evaluator.errors import InputError
from evaluator.formats.caption_files import read_captions
from submission_kit.captioners.base import Context, Labelled, Prediction
from submission_kit.captioners.ensembles.when_unsure import WhenUnsure, WhenUnsureSettings
from submission_kit.captioners.neural.image_input import first_views, pixels
from submission_kit.captioners.neural.trainer import Trainer
from submission_kit.datasets.dataset import Study
from submission_kit.datasets.opening import open_dataset
from submission_kit.definitions.explaining import explanations
from submission_kit.definitions.graph import resolve_graph
from submission_kit.networks.saving import load_network, save_network
from submission_kit.networks.tokenizers import text_of
from submission_kit.pipeline.caption import caption
from submission_kit.pipeline.run import run
from submission_kit.store.weights import UnreachableWeights, resolve
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.framing import random_crop_and_mirror
from submission_kit.vision.toy import ToyFeatureBank


def test_a_run_from_an_r2gen_checkpoint_keeps_its_weights_and_its_cnn(original, tmp_path):
    fixture = original("r2gen")
    case, sizes = fixture.case, dict(fixture.sizes)
    words = " ".join(f"w{n}" for n in range(sizes.pop("vocabulary_size") - 3))  # 0, "." and <unk>
    del sizes["feature_dim"]
    views = (tmp_path / "0.png", tmp_path / "1.png")
    for path, view in zip(views, case["image_pixels"][0], strict=True):
        Image.fromarray(view).save(path)
    settings = sizes | {"checkpoint": str(fixture.folder / "checkpoint.pth"), "epochs": 0}
    node = resolve_graph("iu-r2gen", settings).root
    weights = {source: resolve(source) for source in node.settings.sources()}
    captioner = node.kind(
        node.settings, Context(bank=None, weights=weights, selection=None), tmp_path, {}
    )
    captioner.fit(Labelled([Study("a", views, words)] * 3, [], []))

    generator = captioner.model(final=True).generator
    found = generator.network((generator.load_images([views], None), case["tokens"][:1, :-1]))
    np.testing.assert_allclose(found, case["image_log_probs"], atol=1e-4)


def test_a_kill_in_the_second_stage_does_not_repeat_the_first(tmp_path, monkeypatch, capsys):
    def killed(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_self_critical", killed)
        run("iu-m2t", "demo-two-view", tmp_path, trial=True)
    assert "cross-entropy: epoch 1" in capsys.readouterr().err
    result = run("iu-m2t", "demo-two-view", tmp_path, trial=True)
    notes = capsys.readouterr().err
    assert "self-critical: epoch 1" in notes
    assert "cross-entropy" not in notes
    assert "next_word_accuracy" in result.record.scores["test"]

    written = json.loads((tmp_path / "details/test.json").read_text())
    study, details = next(iter(written.items()))
    (views,) = (one.images for one in open_dataset("demo-two-view").test if one.id == study)
    (again,) = caption(tmp_path, [views])
    assert again.text == details["text"]
    assert again.confidence == pytest.approx(details["confidence"], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("iu-m2t", {"heads": 7}, "multiple of heads"),
        ("iu-m2t", {"epochs": 0}, "needs a checkpoint"),
        ("iu-m2t", {"training_beam_size": 1}, "training_beam_size above 1"),
        ("iu-r2gen", {"checkpoint": "a.pth", "fine_tune_cnn": False}, "brings its own CNN"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(name, settings, message):
    with pytest.raises(InputError, match=message):
        resolve_graph(name, settings)


def test_reading_the_definitions_imports_no_keras():
    script = (
        "import sys; from submission_kit.definitions.graph import resolve_graph;"
        "resolve_graph('iu-1nn-stacked-r2gen-emb'); sys.exit('keras' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_network_neighbours_are_the_nearest_by_the_parents_mean_patch(tmp_path):
    dataset = open_dataset("demo-two-view")
    name = "iu-1nn-stacked-r2gen-emb"
    result = run(name, dataset, tmp_path, trial=True, overrides={"similarity": "cosine"})
    network, _ = load_network(result.folder / "model/iu-r2gen/network.keras")
    spec = resolve_graph("iu-r2gen").root.settings.spec

    def vector(study):
        views = pixels(spec, [(view,) for view in study.images], 1, None, None)
        stacked = np.mean(network.encoder_layers(views)[0], axis=1).ravel()
        return stacked / np.linalg.norm(stacked)

    studies = {study.id: study for study in dataset.studies}
    other = studies[next(iter(read_captions(tmp_path / "references/train.tsv")))]
    for one, found in zip(
        dataset.test[:2], caption(tmp_path, [s.images for s in dataset.test[:2]]), strict=True
    ):
        nearest = studies[found.neighbours[0].id]
        assert found.text == nearest.caption
        assert found.confidence == pytest.approx(vector(one) @ vector(nearest), abs=1e-5)
        assert found.confidence >= vector(one) @ vector(other) - 1e-5


@pytest.mark.parametrize(
    ("name", "kept"),
    [("iu-r2gen", 0), ("iu-visualgpt", 1), ("umass-run2", 0), ("cp3", 1), ("cp1", 0), ("cp14", 0)],
)
def test_a_finished_run_needs_no_weights_but_a_frozen_encoders(name, kept):
    settings = resolve_graph(name).root.settings
    assert settings.sources_to_predict() == settings.sources()[:kept]
    assert set(explanations(type(settings))) >= set(settings.__struct_fields__)


def test_a_lone_view_counts_twice_and_a_third_is_ignored():
    assert first_views([("a",), ("b", "c", "d")], 2) == ["a", "a", "b", "c"]


def test_each_view_is_augmented_by_its_own_seeded_draw(tmp_path):
    path, spec = tmp_path / "wide.png", FeatureSpec("TorchResNet50", resize="bilinear")
    Image.fromarray(np.tile(np.arange(256, dtype=np.uint8), (100, 1))).save(path)
    first, second = (
        pixels(spec, [(path,)] * 8, 2, random_crop_and_mirror, np.random.default_rng(0))
        for _ in range(2)
    )
    np.testing.assert_array_equal(first, second)
    rises = first[:, :, 0, -1, 0].astype(int) - first[:, :, 0, 0, 0]
    assert set(np.sign(rises).ravel()) == {-1, 1}
    assert np.all(np.abs(np.abs(rises) - 100 * 224 / 256) < 2)  # cropped, and not squashed
    assert pixels(spec, [(path,)], 1, random_crop_and_mirror, None)[
        0, 0, 0, [0, -1], 0
    ].tolist() == [0, 255]


def test_the_fallback_answers_only_under_the_threshold():
    class Fixed(list):
        def predict(self, studies, *, final):
            return self

    parents = {
        "sure": Fixed([Prediction("a", 0.955), Prediction("b", 0.954)]),
        "near": Fixed([Prediction("c"), Prediction("d")]),
    }
    settings = WhenUnsureSettings(first="sure", fallback="near")
    found = WhenUnsure(settings, None, Path(), parents).predict([(), ()], final=True)
    assert [(one.text, one.fallback) for one in found] == [("a", False), ("d", True)]


@pytest.mark.slow
@pytest.mark.download
def test_visualgpt_starts_from_the_real_gpt2_and_counts_its_pieces(tmp_path):
    node = resolve_graph("iu-visualgpt", {"layer_count": 1}).root
    try:
        weights = {source: resolve(source) for source in node.settings.gpt2().values()}
    except UnreachableWeights as reason:
        pytest.skip(str(reason))
    context = Context(bank=ToyFeatureBank({}), weights=weights, selection=None)
    recipe = node.kind(node.settings, context, tmp_path, {}).recipe
    tokenizer = recipe.tokenizer([])
    assert (tokenizer.start_id, tokenizer.padding_id, tokenizer.end_id) == (47934, 47932, 50256)
    network = recipe.network(tokenizer, node.settings.image_input(context.bank, 1))
    gpt2 = load_file(weights[node.settings.gpt2()["model.safetensors"]].path)
    np.testing.assert_array_equal(
        network.blocks[0].feed_forward.inner.kernel, gpt2["h.0.mlp.c_fc.weight"].T
    )

    save_network(network, tokenizer, tmp_path / "network.keras")
    _, loaded = load_network(tmp_path / "network.keras")
    (ids,) = loaded.encode(["no pneumothorax"])
    assert len(ids) > 2
    assert loaded.words_right(ids, ids) == [True, True]
    assert text_of(loaded, np.array(ids)) == "no pneumothorax"
