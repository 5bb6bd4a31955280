"""At a reduced size, each network learns from the demo's images."""

from statistics import fmean

import pytest

from evaluator import read_captions
from evaluator.metrics.base import MetricOptions
from evaluator.metrics.registry import find_metric

pytestmark = [pytest.mark.slow, pytest.mark.download]

TRANSFORMER = {
    "encoder": "TorchResNet50",
    "hidden_dim": 64,
    "inner_dim": 128,
    "heads": 4,
    "layer_count": 1,
    "max_words": 24,
    "text": "r2gen",
    "batch_size": 8,
    "epochs": 10,
    "patience": 10,
}
RECURRENT = {
    "encoder": "TorchResNet50",
    "hidden_dim": 96,
    "embedding_dim": 64,
    "minimum_count": 1,
    "batch_size": 8,
    "epochs": 20,
    "learning_rate": 3e-3,
}
FROZEN = {"fine_tune_cnn": False, "augment": False}
LEARNERS = {
    "iu-r2gen": TRANSFORMER | {"fine_tune_cnn": False, "learning_rate": 2e-3},
    "iu-m2t-tuned": TRANSFORMER | {"warmup_steps": 60},
    "iu-visualgpt": TRANSFORMER | {"language_model": "none", "learning_rate": 1e-3, "passes": 1},
    "cp3": RECURRENT,
    "merge-lstm": RECURRENT,
    "umass-run2": RECURRENT | FROZEN,
    "umass-vgg-attention": RECURRENT | FROZEN,
}


@pytest.mark.parametrize("name", LEARNERS)
def test_a_network_beats_constant_until_the_images_are_shuffled(run_or_skip, tmp_path, name):
    data = "demo-two-view" if name.startswith("iu") else "demo"
    record = run_or_skip(name, data, tmp_path, overrides=LEARNERS[name]).record
    ours = record.scores["test"][record.main_score]
    constant = record.controls["test"].constant[record.main_score]
    # A caption depends on its images alone, so its mean score against the other studies'
    # references is what shuffling the images would give.
    ours_by_id, theirs = (read_captions(tmp_path / f) for f in ("test.tsv", "references/test.tsv"))
    texts, references = [ours_by_id[study] for study in theirs], list(theirs.values())
    metric = find_metric(record.metric, MetricOptions(text=record.text))
    shuffled = fmean(
        metric.measure_main(texts[shift:] + texts[:shift], references).value
        for shift in range(1, len(texts))
    )
    print(f"{name}: {ours:.3f}, constant {constant:.3f}, shuffled {shuffled:.3f}")
    assert ours > constant + 0.25
    # On the one-view demo, `constant` is picked on few captions and a typical one does as well.
    assert shuffled < constant + (0.02 if data == "demo-two-view" else 0.05)


def test_fine_tuning_on_tags_raises_concept_f1(run_or_skip, tmp_path):
    frozen, tuned = (
        run_or_skip(
            "tagcxn", "demo", tmp_path / str(tune), overrides={"epochs": 6, "fine_tune_cnn": tune}
        ).record
        for tune in (False, True)
    )
    scores = [record.scores["test"]["f1"] for record in (frozen, tuned)]
    print(f"F1 frozen and fine-tuned: {scores}, constant {tuned.controls['test'].constant}")
    assert tuned.controls["test"].constant["f1"] < scores[0] < scores[1]
