import numpy as np
import pytest

# The numbers of the classes, from the labels that CheXbert's authors write.
CLASSES = {"": 0, 1: 1, 0: 2, -1: 3}


def test_ids_logits_and_labels_are_the_packages(ranking):
    metric, texts = ranking.metric("chexbert"), ranking.candidates + ranking.references
    reports = ranking.read("chexbert/expected.json")["reports"]
    inputs = metric.inputs(texts)
    assert [list(text.ids) for text in inputs] == [report["ids"] for report in reports]
    logits = np.array([report["logits"] for report in reports])
    assert metric.classifier.logits(inputs, "") == pytest.approx(logits, abs=1e-5)
    assert metric.labels(texts).tolist() == [[CLASSES[x] for x in r["labels"]] for r in reports]


def test_every_average_is_the_packages(ranking):
    measures = ranking.metric("chexbert").measure(ranking.candidates, ranking.references)
    expected = {}
    for variant, averages in ranking.read("chexbert/expected.json")["scores"].items():
        five, uncertain, _ = variant.partition("_uncertain_negative")
        for average, mark in (("micro", ""), ("macro", "_macro")):
            for score, end in (
                ("f1-score", ""),
                ("precision", "_precision"),
                ("recall", "_recall"),
            ):
                expected[f"chexbert{five}{mark}{end}{uncertain}"] = averages[average][score]
    assert {key: measure.value for key, measure in measures.items()} == pytest.approx(expected)
    assert next(iter(measures)) == "chexbert"
