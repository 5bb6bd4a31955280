"""`consensus`, `word-list` and `max-bleu`."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import submission_kit
from evaluator import read_captions
from evaluator.choices import NOT_FOR_READING
from submission_kit.captioners.mbr import believing, neighbourhood
from submission_kit.captioners.mbr.believing import Known
from submission_kit.captioners.mbr.neighbourhood import Neighbourhood, fit_smoother, held_out_blends
from submission_kit.captioners.mbr.word_list import ListWriter, Tuning
from submission_kit.captioners.sentences import split_sentences
from submission_kit.nearest import normalised


def test_held_out_blends_equal_refitting_without_the_case():
    pool, cases = normalised(np.random.default_rng(0).normal(size=(12, 5))), np.arange(12) // 3
    blends = held_out_blends(fit_smoother(pool, cases, 1.0), cases)
    refitted = neighbourhood._kernel(pool[:3] @ pool[3:].T) @ fit_smoother(pool[3:], cases[3:], 1.0)
    offset = blends[:3, :1]  # What makes each row sum to one.
    np.testing.assert_allclose(blends[:3, 3:] - offset, refitted, atol=1e-6)


@pytest.mark.parametrize("narrow", [False, True])
def test_closeness_alone_decides_whether_a_caption_is_shared(monkeypatch, narrow):
    monkeypatch.setattr(neighbourhood, "KEPT_DIRECTIONS", 56)
    random, cases = np.random.default_rng(0), np.arange(200) // 4
    patients = random.normal(size=(60, 64))
    labelled = patients[cases] + 0.2 * random.normal(size=(200, 64))
    fitted = Neighbourhood.fit([labelled.astype(np.float32)], cases, cases, 1.0, narrow)
    assert fitted.flattened.shape == (200, 56 if narrow else 64)
    novelty = fitted.believe([patients + 0.2 * random.normal(size=(60, 64))]).novelty
    assert novelty[:50].max() < 0.2
    assert novelty[50:].min() > 0.8


def test_a_stored_neighbourhood_without_kept_directions_has_them_all(tmp_path):
    features, cases = np.random.default_rng(0).random((40, 8), np.float32), np.arange(40) // 2
    fitted = Neighbourhood.fit([features], cases, cases, ridge=1.0)
    names = ("centre", "pool", "strong", "flattened", "crowding", "share_weights", "smoother")
    np.savez(tmp_path / "final.npz", **{name: getattr(fitted, name) for name in names})
    stored = Neighbourhood.load(tmp_path / "final.npz")
    np.testing.assert_equal(stored.believe([features]), fitted.believe([features]))


def test_a_list_keeps_the_references_word_pairs_apart():
    caption = "axial ct left renal cyst wall"
    known = Known(["a"], [caption], [0], "imageclef", 1)
    writer, chances = ListWriter(known, blind=False), np.ones((1, 6))
    assert writer.write(chances, Tuning(6, "position")) == [caption]
    (apart,) = writer.write(chances, Tuning(6, "apart"))
    assert sorted(apart.split()) == sorted(caption.split())
    assert not set(pairwise(apart.split())) & set(pairwise(caption.split()))


@pytest.mark.usefixtures("cheap_encoders")
def test_the_runs_use_the_images_and_agree_with_caption(cli):
    dataset = submission_kit.open_dataset("demo")
    blind = submission_kit.run("word-list", overrides={"blind": True}).record
    assert blind.outputs["test"].distinct == 1
    for name in ("consensus", "word-list", "max-bleu"):
        assert (NOT_FOR_READING in cli("run", name).stdout) == (name != "consensus")
        result = submission_kit.read_result(f"out/demo/{name}")
        controls = result.record.controls["test"]
        rivals = (controls.constant["bleu"], controls.shuffled, blind.scores["test"]["bleu"])
        assert result.record.scores["test"]["bleu"] > max(rivals) + 0.05
        written = read_captions(result.folder / "test.tsv")
        for study in dataset.test[:3]:
            assert (
                submission_kit.caption(result.folder, [study.images])[0].text == written[study.id]
            )
    assert NOT_FOR_READING in cli("compare", "out/demo/consensus", "out/demo/max-bleu").output


@pytest.mark.usefixtures("cheap_encoders")
@pytest.mark.parametrize("metric", ["imageclef", "rouge-1"])
def test_consensus_writes_whole_sentences_also_past_the_pool(tmp_path, monkeypatch, metric):
    monkeypatch.setattr(neighbourhood, "POOL", 50)
    monkeypatch.setattr(believing, "POOL", 50)
    monkeypatch.setattr(believing, "STUDIES_TUNED_ON", 40)
    dataset = replace(submission_kit.open_dataset("demo"), metric=metric)
    submission_kit.run("consensus", dataset, tmp_path / "run")
    known = {study.caption for study in dataset.train + dataset.val}
    for text in read_captions(tmp_path / "run/test.tsv").values():
        assert set(split_sentences(text)) <= known


@pytest.mark.usefixtures("cheap_encoders")
def test_a_large_set_is_matched_on_its_main_directions(monkeypatch):
    dataset = submission_kit.open_dataset("demo")
    labelled = len(dataset.train + dataset.val)
    monkeypatch.setattr(believing, "MOST_STUDIES_MATCHED_IN_FULL", labelled - 1)
    monkeypatch.setattr(neighbourhood, "KEPT_DIRECTIONS", 24)
    result = submission_kit.run("consensus", dataset)
    for stage in ("train", "final"):
        stored = Neighbourhood.load(result.folder / f"model/consensus/{stage}.npz")
        assert stored.flattened.shape[1] == 24
    assert result.record.scores["test"]["bleu"] > result.record.controls["test"].shuffled + 0.05
    alone = [submission_kit.caption(result.folder, [study.images])[0] for study in dataset.test[:3]]
    written = read_captions(result.folder / "test.tsv")
    assert [found.text for found in alone] == [written[study.id] for study in dataset.test[:3]]
