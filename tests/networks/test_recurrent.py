"""The recurrent decoders, and the runs that are made of them."""

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import submission_kit
from evaluator.formats.caption_files import read_captions
from evaluator.text.preprocessing import imageclef_tokens, umass_tokens
from submission_kit.captioners.neural.text import SCHEMES, attach_punctuation
from submission_kit.networks.decoder import building
from submission_kit.networks.models.attention_gru import AttentionGRU
from submission_kit.networks.models.merge_lstm import MergeLSTM
from submission_kit.networks.models.show_and_tell import ShowAndTell
from submission_kit.networks.models.show_attend_tell import ShowAttendTell
from submission_kit.networks.saving import load_network
from submission_kit.networks.search import BeamSearch
from submission_kit.vision.backbones.building import build_backbone, freeze_all_but
from submission_kit.vision.backbones.resnet import build_resnet
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.framing import random_crop, resized

FEATURES = np.random.default_rng(0).normal(size=(2, 5, 6)).astype(np.float32)
SMALL = {
    "encoder": "TorchResNet50",
    "fine_tune_cnn": False,
    "augment": False,
    "hidden_dim": 8,
    "embedding_dim": 8,
    "max_words": 14,
    "minimum_count": 45,
    "learning_rate": 0.02,
    "milestone": 1,
}


@pytest.mark.parametrize("kind", [AttentionGRU, MergeLSTM, ShowAndTell, ShowAttendTell])
def test_the_search_gives_its_captions_the_probabilities_of_teacher_forcing(kind):
    with building(0):
        network = kind(9, 6, 8, 4)
    search = BeamSearch(network, width=3, steps=4, end_id=-1, rule="mean", keep=3, eager=True)
    found = search(FEATURES, np.array([[2], [2]]))
    for beam in range(3):
        ids = found.ids[:, beam]
        forced = np.asarray(network((FEATURES, np.insert(ids[:, :-1], 0, 2, axis=1))))
        chosen = np.take_along_axis(forced, ids[..., None], axis=-1)[..., 0]
        np.testing.assert_allclose(found.log_probabilities[:, beam], chosen, atol=1e-5)


def test_one_pass_of_merge_lstm_equals_an_example_for_each_prefix():
    with building(0):
        network = MergeLSTM(9, 6, 8, 4)
    lstm = keras.layers.LSTM(8)
    lstm.build((None, None, 4))
    lstm.set_weights(network.lstm.get_weights())
    tokens = np.array([[2, 5, 6, 7], [2, 8, 4, 4]])
    whole = network((FEATURES, tokens))
    for length in range(1, 5):
        read = lstm(network.embedding(tokens[:, :length]))
        logits = network.head(keras.ops.concatenate([network.encode(FEATURES), read], axis=-1))
        np.testing.assert_allclose(whole[:, length - 1], keras.ops.log_softmax(logits), atol=1e-5)


def test_the_gru_remembers_only_through_its_attention():
    with building(0):
        network = AttentionGRU(9, 6, 8, 4)
    one_patch = FEATURES[:1, :1].repeat(2, axis=0)
    last = network((one_patch, np.array([[2, 5, 7], [2, 6, 7]])))[:, -1]
    np.testing.assert_allclose(last[0], last[1], atol=1e-6)


def test_runs_1_to_3_are_one_training(cheap_encoders, tmp_path, capsys):
    def run(name, **changes):
        folder = tmp_path / f"{name}{len(changes)}"
        submission_kit.run(name, "demo", folder, overrides=SMALL | changes)
        return folder, capsys.readouterr().err

    second, notes = run("umass-run2", epochs=2)
    assert notes.count("epoch 1, loss") == notes.count("epoch 2, loss") == 1
    assert "resuming in epoch 2" in notes
    assert "epoch" not in run("umass-run1", epochs=1)[1]
    third, notes = run("umass-run3", epochs=2)
    assert "epoch" not in notes
    assert cheap_encoders == {"TorchResNet50": 200}

    written, without = (read_captions(folder / "test.tsv") for folder in (second, third))
    assert any("<unk>" in text for text in written.values())
    constant = read_captions(third / "controls/constant/test.tsv")
    for name, text in written.items():
        known = text.replace("<unk>", "").strip()  # The constant stands in for a blank caption.
        assert imageclef_tokens(without[name]) == imageclef_tokens(known or constant[name])

    straight, _ = run("umass-run2", epochs=2, milestone=0)
    networks = (load_network(f / "model/umass-run2/network.keras")[0] for f in (second, straight))
    for ours, theirs in zip(*(network.get_weights() for network in networks), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert not list(second.rglob("*.safetensors"))


def test_an_overfit_run_is_scored_on_the_ten_longest_captions_within_the_limit(demo_copy, tmp_path):
    ids = list(read_captions(demo_copy / "train.tsv"))
    lines = (f"{name}\t{'word ' * (30 + row)}\n" for row, name in enumerate(ids))
    (demo_copy / "train.tsv").write_text("".join(lines))
    result = submission_kit.run("umass-overfit-1", demo_copy, tmp_path / "run", trial=True)
    references = read_captions(result.folder / "references/dev.tsv").values()
    assert sorted(len(text.split()) for text in references) == list(range(140, 146))
    assert list(result.record.scores) == ["dev"]


def test_umass_tokens_keep_a_word_whole():
    tokens = umass_tokens("T2-weighted MRI (arrow), 3.5 cm.")
    assert tokens == ["t2-weighted", "mri", "(", "arrow", ")", ",", "3.5", "cm", "."]
    assert attach_punctuation(" ".join(tokens)) == "t2-weighted mri (arrow), 3.5 cm."


@pytest.mark.parametrize("caption", ["flexed to 90°.", "an angle (45°) of 30°, at 37°c"])
def test_degrees_come_back_as_they_were_written(caption):
    assert SCHEMES["umass"].restore(SCHEMES["umass"].clean(caption), {}) == caption


@settings(derandomize=True, deadline=None)
@given(st.text("abT2 .,()-/%", max_size=30))
def test_writing_umass_tokens_back_loses_no_point(caption):
    written = attach_punctuation(" ".join(umass_tokens(caption)))
    assert imageclef_tokens(written) == imageclef_tokens(caption)


def test_crops_come_from_256_pixels():
    image = Image.fromarray(np.tile(np.arange(256, dtype=np.uint8), (256, 1)))
    spec = FeatureSpec("ResNet152", crop=True)
    assert resized(image, spec)[0, [0, -1]].tolist() == [16, 239]
    corners = {random_crop(image, spec, np.random.default_rng(n))[0, 0] for n in range(300)}
    assert corners == set(range(33))


def test_the_top_two_blocks_are_all_that_trains():
    backbone = build_resnet((1, 3), width=4, size=32)
    freeze_all_but(backbone, 2)
    trained = {layer.name[:8] for layer in backbone.layers if layer.trainable_weights}
    assert trained == {"layer2.1", "layer2.2"}
    freeze_all_but(backbone, 0)
    assert not backbone.trainable_weights


def test_vgg_ends_at_conv5_3():
    backbone = build_backbone("VGG19", None)
    assert (backbone.layers[-1].name, backbone.output_shape[1:]) == ("block5_conv3", (14, 14, 512))
