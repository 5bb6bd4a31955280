"""Small networks that really train: what they learn, how they decode, and what a kill costs."""

import re
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import submission_kit
from evaluator.formats.caption_files import read_captions, write_captions
from evaluator.metrics.registry import find_metric
from evaluator.results.folder import RunFiles
from submission_kit.captioners.base import Context, Labelled, Limits, captions_of, views_of
from submission_kit.datasets.dataset import Study
from submission_kit.definitions.graph import resolve_graph
from submission_kit.networks.saving import load_network
from submission_kit.pipeline.model_cache import ModelCache
from submission_kit.vision.toy import ToyFeatureBank

TINY = {
    "network": "show-and-tell",
    "text": "umass",
    "hidden_dim": 32,
    "embedding_dim": 16,
    "max_words": 6,
    "minimum_count": 1,
    "batch_size": 4,
    "epochs": 40,
    "decay_epochs": 0,
    "learning_rate": 0.02,
}
SIDES, FINDINGS = ("left", "right"), ("mass", "effusion")


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """Noisy pictures with one bright quarter, which the caption names."""
    folder, random, made = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0), []
    for _, row, column in product(range(8), range(2), range(2)):
        picture = random.integers(0, 40, (16, 16), np.uint8)
        picture[4 * row : 4 * row + 4, 4 * column : 4 * column + 4] += 200
        path = folder / f"{len(made)}.png"
        Image.fromarray(np.tile(picture[:8, :8], (2, 2))).save(path)
        made.append(Study(path.stem, (path,), f"{SIDES[column]} {FINDINGS[row]}, seen."))
    return made


@pytest.fixture(scope="module")
def fit(studies, tmp_path_factory):
    """Fit a run through the model cache: on 20 studies, with 4 for dev and 4 for val."""
    bank = ToyFeatureBank({study.images[0]: study.images[0].stem.zfill(64) for study in studies})
    data = Labelled(studies[:20], studies[20:24], studies[24:28], key="quarters")

    def fitted(name="merge-lstm", data=data, limits=Limits(), **settings):  # noqa: B008
        node = resolve_graph(name, (TINY if name == "merge-lstm" else {}) | settings).root
        context = Context(
            bank=bank,
            weights={},
            selection=find_metric("rouge-1"),
            limits=limits,
            fit=ModelCache(RunFiles(tmp_path_factory.mktemp("draft"))).fit,
        )
        captioner = node.kind(node.settings, context, tmp_path_factory.mktemp("model"), {})
        context.fit(captioner, data)
        return captioner

    fitted.data = data
    fitted()
    return fitted


EAGER = Limits(eager=True)


def texts(predictions):
    return [prediction.text for prediction in predictions]


def weights_in(folder):
    return np.concatenate(
        [np.ravel(w) for w in load_network(folder / "network.keras")[0].get_weights()]
    )


def test_a_network_learns_from_images_and_fails_when_they_are_shuffled(fit, studies):
    captioner, unseen = fit(limits=EAGER), studies[28:]
    assert texts(captioner.predict(views_of(unseen), final=True)) == captions_of(unseen)
    assert captioner.measure(unseen) == {"next_word_accuracy": 1.0}
    swapped = [
        replace(one, images=other.images) for one, other in zip(unseen, unseen[::-1], strict=True)
    ]
    assert captioner.measure(swapped)["next_word_accuracy"] <= 0.8


def test_other_decoding_settings_retrain_nothing(fit, studies, capsys):
    captioner = fit(limits=EAGER, beam_size=4, trigram_penalty=1.0, keep_unknown=True)
    assert "epoch" not in capsys.readouterr().err
    assert texts(captioner.predict([studies[-1].images], final=True)) == [studies[-1].caption]
    assert captioner.key(fit.data) != fit(limits=Limits(1, 1, True), training_beam_size=2).key(
        fit.data
    )


def test_candidates_are_different_and_the_best_comes_first(fit, studies):
    (found,) = fit(limits=EAGER).candidates([studies[-1].images], 3, final=True)
    assert len(set(texts(found))) == 3
    assert found[0].text == studies[-1].caption


@pytest.mark.parametrize(
    ("prefix", "whole"),
    [
        ("RIGHT ", "RIGHT effusion, seen."),
        ("Right mass", "Right mass, seen."),
        ("", "right effusion, seen."),
        ("right " * 9, "right " * 9),
    ],
)
def test_a_prefix_is_kept_as_typed_and_continued(fit, studies, prefix, whole):
    assert texts(fit(limits=EAGER).complete([studies[-1].images], prefix)) == [whole]


def test_a_refit_learns_from_val_for_the_final_predictions_alone(fit, studies, capsys):
    val = [replace(study, caption="a word that only val has") for study in fit.data.val]
    data, brief = replace(fit.data, val=val, key="novel"), {"limits": Limits(1, 1, True)}
    plain = fit(data=data, **brief)
    capsys.readouterr()
    refitted = fit(data=data, refit=True, **brief)
    notes = capsys.readouterr().err
    assert "all 28 labelled studies" in notes
    assert "dev score" not in notes
    np.testing.assert_array_equal(weights_in(refitted.folder), weights_in(plain.folder))
    knows = [("only" in refitted.model(final=f).generator.tokenizer.ids) for f in (False, True)]
    assert knows == [False, True]
    assert not (
        fit(data=replace(data, final=False, key="dev"), refit=True, **brief).folder / "final"
    ).exists()


def test_a_language_model_decodes_anew_without_training(fit, capsys):
    brief = Limits(1, 1, True)
    (longer,) = fit("cp1", limits=brief, max_tokens=3, beam_size=1).predict([()], final=True)
    capsys.readouterr()
    shorter = fit("cp1", limits=brief, max_tokens=2, beam_size=1)
    assert "epoch" not in capsys.readouterr().err
    assert texts(shorter.predict([()], final=True)) == [" ".join(longer.text.split()[:2])]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    return submission_kit.run("merge-lstm", "demo", folder, trial=True, overrides={"refit": True})


def assert_same_networks_and_captions(ours, theirs):
    for model in ("model/merge-lstm", "model/merge-lstm/final"):
        np.testing.assert_array_equal(*(weights_in(run.folder / model) for run in (ours, theirs)))
    assert read_captions(ours.folder / "test.tsv") == read_captions(theirs.folder / "test.tsv")


def test_test_captions_reach_no_network(undisturbed, demo_copy, tmp_path):
    write_captions(
        demo_copy / "test.tsv", dict.fromkeys(read_captions(demo_copy / "test.tsv"), "zzz")
    )
    blind = submission_kit.run(
        "merge-lstm", demo_copy, tmp_path / "run", trial=True, overrides={"refit": True}
    )
    assert_same_networks_and_captions(blind, undisturbed)


def test_a_process_that_is_killed_in_validation_loses_no_step(undisturbed, tmp_path, monkeypatch):
    script = f"""if True:
        import signal, submission_kit
        from submission_kit.captioners.neural.trainer import Trainer
        Trainer._validate = lambda *_: signal.raise_signal(signal.SIGKILL)
        folder, settings = {str(tmp_path)!r}, dict(refit=True)
        submission_kit.run("merge-lstm", "demo", folder, trial=True, overrides=settings)
    """
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    steps = []
    monkeypatch.setattr(
        "submission_kit.networks.training.logbook.Logbook.step", lambda *_: steps.append(1)
    )
    resumed = submission_kit.run(
        "merge-lstm", "demo", tmp_path, trial=True, overrides={"refit": True}
    )
    assert len(steps) == 2  # The refit's alone.
    assert_same_networks_and_captions(resumed, undisturbed)


def test_the_manuals_network_trains_and_captions_again(tmp_path):
    page = (Path(__file__).parents[2] / "docs/networks.md").read_text()
    (tmp_path / "small_gru.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    (tmp_path / "mine.toml").write_text('method = "small_gru.py:SmallGRU"')
    small = {"hidden_dim": 8, "max_words": 3}
    result = submission_kit.run(
        tmp_path / "mine.toml", "demo", tmp_path / "run", trial=True, overrides=small
    )
    study = submission_kit.open_dataset("demo").test[0]
    (again,) = submission_kit.caption(result.folder, [study.images], trust_code=True)
    assert again.text == read_captions(result.folder / "test.tsv")[study.id]
