"""`consensus`, `word-list` and `max-bleu`."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import submission_kit
from evaluator import read_captions
from evaluator.choices import NOT_FOR_READING
from evaluator.errors import InputError
from evaluator.metrics.registry import find_metric
from submission_kit.captioners.mbr.case_matching import CaseMatcher, Whitening
from submission_kit.captioners.mbr.conflicts import conflicting_pairs, content_words, has_conflict
from submission_kit.captioners.mbr.posterior import PoolRegression, PosteriorModel
from submission_kit.captioners.mbr.word_list import ListWriter, Tuning, WordListSettings
from submission_kit.nearest import normalised


def test_held_out_weights_equal_refitting_without_the_case():
    pool, cases = normalised(np.random.default_rng(0).normal(size=(12, 5))), np.arange(12) // 3
    held_out = PoolRegression.fit(pool, cases, 1.0, 3.0).held_out_weights(cases)[:3, 3:]
    refitted = PoolRegression.fit(pool[3:], cases[3:], 1.0, 3.0).weights(pool[:3])
    # Each row is shifted by what makes it sum to one.
    np.testing.assert_allclose(np.diff(held_out), np.diff(refitted), atol=1e-6)


@pytest.mark.parametrize("kept", [None, 56])
def test_closeness_alone_decides_whether_a_caption_is_shared(kept):
    random, cases = np.random.default_rng(0), np.arange(200) // 4
    patients = random.normal(size=(60, 64))
    labelled = normalised(patients[cases] + 0.2 * random.normal(size=(200, 64)))
    captions = [f"case {case}" for case in cases]
    matcher = CaseMatcher.fit(labelled, captions, cases, Whitening.fit(labelled, 48, kept))
    assert matcher.whitened.shape == (200, kept or 64)
    novelty = matcher.match(normalised(patients + 0.2 * random.normal(size=(60, 64)))).novelty
    assert novelty[:50].max() < 0.2
    assert novelty[50:].min() > 0.8


def test_the_arrays_of_format_1_keep_their_meaning(tmp_path):
    names = ("centre", "strong", "flattened", "crowding", "share_weights", "pool", "smoother")
    np.savez(tmp_path / "final.npz", **{name: number for number, name in enumerate(names)})
    centre, matcher, regression = PosteriorModel.load(tmp_path / "final.npz")
    np.testing.assert_equal([centre, *matcher, *regression], [0, 1, [], 2, 3, 4, 5, 6, 3.0])


def test_a_list_keeps_the_references_word_pairs_apart():
    caption = "axial ct left renal cyst wall"
    writer = ListWriter([caption], find_metric("imageclef"), WordListSettings())
    assert writer.write(np.ones((1, 6)), Tuning(6, "position")) == [caption]
    (apart,) = writer.write(np.ones((1, 6)), Tuning(6, "apart"))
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
def test_consensus_writes_whole_captions_also_past_the_pool(tmp_path, metric):
    dataset = replace(submission_kit.open_dataset("demo"), metric=metric)
    submission_kit.run("consensus", dataset, tmp_path / "run", overrides={"pool": 50})
    labelled = {study.caption for study in dataset.train + dataset.val}
    assert set(read_captions(tmp_path / "run/test.tsv").values()) <= labelled


@pytest.mark.usefixtures("cheap_encoders")
def test_a_large_set_is_matched_on_its_main_components(tmp_path):
    dataset = submission_kit.open_dataset("demo")
    overrides = {"narrow_above": len(dataset.train + dataset.val) - 1, "kept_components": 24}
    result = submission_kit.run("consensus", dataset, tmp_path / "run", overrides=overrides)
    for stage in ("train", "final"):
        stored = PosteriorModel.load(result.folder / f"model/consensus/{stage}.npz")
        assert stored.matcher.whitened.shape[1] == 24
    assert result.record.scores["test"]["bleu"] > result.record.controls["test"].shuffled + 0.05
    alone = [submission_kit.caption(result.folder, [study.images])[0] for study in dataset.test[:3]]
    written = read_captions(result.folder / "test.tsv")
    assert [found.text for found in alone] == [written[study.id] for study in dataset.test[:3]]


@pytest.mark.usefixtures("cheap_encoders")
def test_best_bet_refuses_members_that_aim_at_different_metrics(tmp_path):
    definition = tmp_path / "bet.toml"
    definition.write_text('method = "best-bet"\nsettings.members = ["consensus", "word-list"]')
    overrides = {"consensus.metric": "rouge-1"}
    with pytest.raises(InputError, match="cannot be compared"):
        submission_kit.run(str(definition), "demo", tmp_path / "run", overrides=overrides)


def test_words_conflict_if_captions_keep_them_apart():
    captions = [f"{scan} of a mass, case {n}" for n in range(20) for scan in ("CT", "T2 MRI")]
    pairs = conflicting_pairs([*captions, "MRI after CT"])
    assert pairs == {("ct", "mri"), ("ct", "t2")}
    assert has_conflict(content_words("T2 image of a mass seen on CT"), pairs)
    assert not has_conflict(content_words("T2 MRI of a mass"), pairs)
