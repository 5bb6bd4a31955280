import numpy as np
import pytest
from safetensors.numpy import load_file

import submission_kit
from submission_kit.concepts.tagger import POOLING_FLOOR, pooled
from submission_kit.networks.models.tagging import GeneralisedMean, asymmetric_loss


def test_the_asymmetric_loss_by_hand():
    probabilities = np.array([0.8, 0.55, 0.04], np.float32)
    logits = np.log(probabilities / (1 - probabilities))
    losses = asymmetric_loss(np.array([1, 0, 0], np.float32), logits)
    assert np.asarray(losses) == pytest.approx([-0.2 * np.log(0.8), 0.5**4 * np.log(2), 0], 1e-5)


@pytest.mark.parametrize(("exponent", "expected"), [(1, [1, 2]), (3, [3 ** (2 / 3), 2])])
def test_training_and_prediction_pool_alike(exponent, expected):
    maps = np.array([[[0, 2], [3, 2], [-1, 2]]], np.float32)
    in_training = np.asarray(GeneralisedMean(2, exponent, POOLING_FLOOR)(maps))[0]
    assert in_training == pytest.approx(expected, 1e-5)
    assert pooled(maps, np.full(2, exponent))[0] == pytest.approx(expected, 1e-5)


def test_every_addition_trains_and_is_refitted(tmp_path):
    settings = {"pooling": "gem", "loss": "asymmetric", "augment": True, "refit": True}
    settings |= {"head_first": False}
    result = submission_kit.run("tagger", "demo", tmp_path, overrides=settings, trial=True)
    exponents = load_file(result.files.model("tagger") / "final/head.safetensors")["exponents"]
    assert 0 < np.abs(exponents - 3).max() < 0.1


def test_fine_tuning_that_scores_lower_on_dev_is_dropped(tmp_path, monkeypatch):
    from submission_kit.concepts import tagger_training

    falling = iter(np.linspace(0.9, 0, 20).tolist())
    monkeypatch.setattr(tagger_training, "_validate", lambda *_: {"dev_score": next(falling)})
    result = submission_kit.run("tagger", "demo", tmp_path, overrides={"refit": True}, trial=True)
    model = result.files.model("tagger")
    for tuned, frozen in (("", "frozen"), ("final", "final/frozen/final")):
        heads = (load_file(model / folder / "head.safetensors") for folder in (tuned, frozen))
        np.testing.assert_array_equal(*(head["kernel"] for head in heads))
