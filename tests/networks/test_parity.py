"""The ports against the originals' own outputs. SUBMISSION_KIT_FIXTURES names other fixtures."""

import numpy as np
import pytest
from keras import ops
from safetensors.numpy import load_file

from submission_kit.networks.conversion import links, load_original, r2gen_resnet
from submission_kit.networks.models.from_pixels import FromPixels
from submission_kit.networks.models.r2gen import R2Gen
from submission_kit.networks.search import BeamSearch
from submission_kit.store.pth import read_pth

RULES = {"r2gen": "archive", "m2": "frozen", "visualgpt": "frozen"}
each_captioner = pytest.mark.parametrize("name", RULES)


def assert_close(ours, theirs, rtol=0, name=""):
    np.testing.assert_allclose(ops.convert_to_numpy(ours), theirs, rtol, 1e-4, err_msg=name)


def mean_loss(network, case):
    tokens = case["tokens"]
    batch = {"tokens": tokens, "mask": case.get("token_mask", np.ones_like(tokens))}
    losses, counts = network.cross_entropy(batch | {"features": case.get("features")}, False)
    return ops.sum(losses) / ops.sum(counts)


def search(fixture, name, width, **options):
    config, features = fixture.config, fixture.case["features"]
    options |= {"steps": config["max_length"], "end_id": config["eos_id"], "rule": RULES[name]}
    starts = np.full((len(features), 1), config["bos_id"])
    return BeamSearch(fixture.network, width=width, **options)(features, starts)


@pytest.mark.parametrize("name", [*RULES, "gpt_neo"])
def test_parity_every_weight_has_one_original(original, name):
    network = original(name).network
    assert sorted(id(link.variable) for link in links(network)) == sorted(map(id, network.weights))


@each_captioner
def test_parity_of_encoder_output(original, name):
    network, case = original(name).network, original(name).case
    if name == "r2gen":
        encoded = network.encoder_norm(network.encoder_layers(case["features"])[-1])
    else:
        encoded = network.encoder(case["features"])
    assert_close(encoded, case["encoder_output"])


@pytest.mark.parametrize("name", [*RULES, "gpt_neo"])
def test_parity_of_log_probabilities_and_loss(original, name):
    network, case = original(name).network, original(name).case
    assert_close(network((case.get("features"), case["tokens"][:, :-1])), case["log_probs"])
    assert_close(mean_loss(network, case), case["loss"])


@each_captioner
def test_parity_of_gradients(original, name):
    import tensorflow as tf

    fixture = original(name)
    expected = load_file(fixture.folder / "grads.safetensors")
    trained = [link for link in links(fixture.network) if link.variable.trainable]
    assert {link.name for link in trained} == set(expected)
    with tf.GradientTape() as tape:
        loss = mean_loss(fixture.network, fixture.case)
    gradients = tape.gradient(loss, [link.variable for link in trained])
    for link, gradient in zip(trained, gradients, strict=True):
        theirs = link.convert(expected[link.name])
        assert_close(tf.convert_to_tensor(gradient), theirs, name=link.name)


@each_captioner
def test_parity_of_greedy_ids(original, name):
    found = search(original(name), name, width=1)
    np.testing.assert_array_equal(found.ids[:, 0], original(name).case["greedy_ids"])


def test_parity_of_greedy_ids_with_the_trigram_penalty(original):
    found = search(original("r2gen"), "r2gen", width=1, trigram_penalty=1.386)
    np.testing.assert_array_equal(found.ids[:, 0], original("r2gen").case["greedy_trigram_ids"])


@each_captioner
def test_parity_of_the_best_beam(original, name):
    found = search(original(name), name, original(name).config["beam_size"])
    np.testing.assert_array_equal(found.ids[:, 0], original(name).case["beam_ids"])


@each_captioner
def test_parity_of_all_beams_and_their_scores(original, name):
    width, case = original(name).config["beam_size"], original(name).case
    found = search(original(name), name, width, keep=width)
    np.testing.assert_array_equal(found.ids, case["beam_all_ids"])
    assert_close(found.scores, case["beam_all_scores"])
    assert_close(found.log_probabilities.sum(axis=-1), case["beam_all_scores"])


@pytest.mark.parametrize("expected", ["greedy_ids", "beam_ids"])
def test_parity_of_gpt_neo_ids(original, expected):
    fixture = original("gpt_neo")
    config = fixture.config
    width = config["beam_size"] if expected == "beam_ids" else 1
    continuation = BeamSearch(
        fixture.network, width=width, steps=config["new_tokens"], end_id=-1, rule="mean"
    )
    found = continuation(None, fixture.case["prompt_ids"])
    np.testing.assert_array_equal(found.ids[:, 0], fixture.case[expected])


@pytest.mark.parametrize("file", ["checkpoint.pth", "checkpoint_legacy.pth"])
def test_parity_from_a_checkpoint_and_pixels(original, file):
    fixture = original("r2gen")
    tensors, case = read_pth(fixture.folder / file), fixture.case
    assert set(tensors) == set(fixture.weights)
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(tensor, fixture.weights[name], err_msg=name)

    decoder = R2Gen(**fixture.sizes)
    network = FromPixels(decoder, r2gen_resnet(tensors, file))
    load_original(decoder, tensors, file)
    pixels = np.repeat(case["image_pixels"][..., None], 3, axis=-1)
    assert_close(network.eyes(pixels), case["image_features"], rtol=1e-5)
    assert_close(network((pixels, case["tokens"][:1, :-1])), case["image_log_probs"])
