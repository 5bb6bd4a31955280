import numpy as np
import pytest
from numpy.testing import assert_allclose

from evaluator.metrics.base import MetricUnavailable
from evaluator.text.preprocessing import rouge_text
from submission_kit.metrics import matching, token_vectors


def close(actual, expected):
    assert_allclose(actual, np.array(expected, float), atol=1e-5, rtol=0)


def check_against_the_package(metric, candidates, references, pairs, key):
    ids = metric.token_ids(candidates), metric.token_ids(references)
    if key != "plain_512":
        assert ids[0] == [tuple(pair["candidate_ids"]) for pair in pairs]
        assert ids[1] == [tuple(pair["reference_ids"]) for pair in pairs]
    close(metric.score_ids(*ids)[:, [1, 2, 0]], [pair[key] for pair in pairs])


@pytest.mark.parametrize(("edition", "key"), [(2026, "idf"), (2023, "plain_512")])
def test_ids_precision_and_recall_are_the_packages(ranking, edition, key):
    texts = (list(map(rouge_text, side)) for side in (ranking.candidates, ranking.references))
    pairs = ranking.read("deberta/expected.json")["pairs"]
    check_against_the_package(ranking.metric("bertscore", edition=edition), *texts, pairs, key)


@pytest.mark.parametrize("edition", [2023, 2025, 2026])
def test_scores_are_the_organisers(ranking, edition):
    metric = ranking.metric("bertscore", edition=edition)
    scores = metric.measure_main(ranking.candidates, ranking.references).per_image
    expected = np.array(ranking.official_scores(edition, "bert"), float)
    close(scores[~np.isnan(expected)], expected[~np.isnan(expected)])


@pytest.mark.slow
@pytest.mark.download
@pytest.mark.parametrize("model", ["distilbert/distilbert-base-uncased", "FacebookAI/roberta-base"])
def test_real_weights_give_the_packages_scores(ranking, model):
    expected = ranking.read("bertscore_real_weights.json")["models"][model]
    for edition, key in ((2026, "idf"), (2023, "plain")):
        metric = ranking.metric("bertscore", model=model, edition=edition)
        for form, clean in (("raw", str), ("preprocessed", rouge_text)):
            texts = (list(map(clean, side)) for side in (ranking.candidates, ranking.references))
            check_against_the_package(metric, *texts, expected[form], key)


@pytest.mark.parametrize("name", ["bertscore", "bleurt", "chexbert"])
def test_no_pairs_and_broken_unicode_are_scored(ranking, name):
    assert not len(ranking.metric(name).measure_main([], []).per_image)
    assert np.isfinite(ranking.metric(name).measure_main(["a\ud800", "\0"], ["b", "c"]).value)


def test_a_single_reference_has_no_idf_to_give(ranking):
    metric = ranking.metric("bertscore")
    scores = metric.measure(ranking.candidates[1:2], ranking.references[1:2])
    assert "have no idf" in metric.notes()[-1]
    precision, recall, f1 = ranking.read("deberta/expected.json")["single_reference"]["idf"]
    close([measure.per_image[0] for measure in scores.values()], [f1, precision, recall])


def test_a_sample_scores_as_it_does_in_the_whole_set(ranking):
    metric = ranking.metric("bertscore")
    part = metric.within(ranking.references)
    scores = part.measure_main(ranking.candidates[:5], ranking.references[:5]).per_image
    close(scores, ranking.official_scores(2026, "bert")[:5])
    alone = metric.measure_main(ranking.candidates[:5], ranking.references[:5]).per_image
    assert np.abs(alone - scores).max() > 1e-3


def test_pairwise_agrees_with_single_pairs_and_embeds_each_text_once(ranking, encoded, monkeypatch):
    monkeypatch.setattr(matching, "TOKENS_PER_TILE", 100)
    candidates, references = ranking.candidates[18:29], ranking.references[:29]
    metric = ranking.metric("bertscore").within(references)
    table = metric.pairwise(candidates, references)
    for row, candidate in zip(table, candidates, strict=True):
        close(row, metric.measure_main([candidate] * 29, references).per_image)
    assert len(encoded) == len(set(encoded))
    assert metric.pairwise([], references).shape == (0, 29)


def test_a_second_submission_embeds_only_its_own_captions(ranking, encoded):
    references = ranking.references[:5]
    ranking.metric("bertscore").measure(["a mass"] * 5, references)
    encoded.clear()
    ranking.metric("bertscore").measure(["a cyst"] * 5, references)
    assert len(encoded) == 1


def test_prepared_texts_are_not_embedded_again(ranking, encoded):
    ranking.metric("bertscore").prepare(ranking.references[:5])
    encoded.clear()
    ranking.metric("bertscore").pairwise(ranking.references[:2], ranking.references[:5])
    assert not encoded


def test_scoring_goes_on_where_it_was_stopped(ranking, encoded, monkeypatch):
    monkeypatch.setattr(token_vectors, "TOKENS_PER_ROUND", 100)
    monkeypatch.setattr(token_vectors, "BYTES_IN_MEMORY", 5000)
    stopped = ranking.metric("bertscore")
    fetch = stopped.vectors.fetch

    def fetch_until_stopped(*arguments):
        if len(encoded) > 20:
            raise KeyboardInterrupt
        return fetch(*arguments)

    monkeypatch.setattr(stopped.vectors, "fetch", fetch_until_stopped)
    with pytest.raises(KeyboardInterrupt):
        stopped.measure(ranking.candidates, ranking.references)
    finished = set(stopped.token_ids(list(map(rouge_text, ranking.candidates[1:5]))))
    encoded.clear()
    scores = ranking.metric("bertscore").measure_main(ranking.candidates, ranking.references)
    close(scores.per_image, ranking.official_scores(2026, "bert"))
    assert not finished & {text.ids for text in encoded}


def test_a_text_past_the_limit_is_refused_before_any_is_embedded(ranking, encoded):
    with pytest.raises(MetricUnavailable, match="the limit is 4,096"):
        ranking.metric("bertscore").measure(["a", "x " * 50_000], ["b", "c"])
    assert not encoded
