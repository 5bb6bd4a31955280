"""`rerank`, over users' own files and under any utility."""

import json
from pathlib import Path

import numpy as np
import pytest

import submission_kit
from evaluator import read_captions
from evaluator.errors import InputError
from submission_kit.captioners.mbr.candidate_files import file_candidates
from submission_kit.captioners.mbr.ranking import Offer, learn_weights

pytestmark = pytest.mark.usefixtures("cheap_encoders")

WRONG = "A photograph of a garden."
SHORTER = """
import numpy as np
from evaluator.metrics.base import Metric
from evaluator.metrics.measure import mean_of

class Shorter(Metric):
    name = "shorter"
    titles = {"shorter": "Shorter"}

    def measure(self, candidates, references, images=None):
        return {"shorter": mean_of(np.array([1 / (1 + len(text)) for text in candidates]))}
"""


@pytest.fixture
def demo():
    return submission_kit.open_dataset("demo")


@pytest.fixture
def files(demo, tmp_path):
    """A model whose first text is always wrong, and whose second is right."""
    paths = [tmp_path / "valid.json", tmp_path / "test.json"]
    for path, studies in zip(paths, (demo.val, demo.test), strict=True):
        path.write_text(json.dumps({f"{s.id}.jpg": [WRONG, s.caption] for s in studies}))
    return list(map(str, paths))


def reranked(tmp_path, **overrides):
    overrides = {"neighbours": 0, "encoders": ["DenseNet121"]} | overrides
    result = submission_kit.run("rerank", "demo", tmp_path / "run", overrides=overrides)
    return read_captions(result.folder / "test.tsv")


def test_it_picks_the_better_of_a_users_texts(demo, files, tmp_path):
    assert reranked(tmp_path, files=files) == {study.id: study.caption for study in demo.test}


def test_it_aims_at_the_metric_that_is_named_and_needs_trust_for_it(demo, files, tmp_path):
    (tmp_path / "mine.py").write_text(SHORTER)
    utility = {f"{tmp_path}/mine.py:Shorter": 1000, "rouge-1": 1}
    assert set(reranked(tmp_path, files={"mine": files}, utility=utility).values()) == {WRONG}
    with pytest.raises(InputError, match="--trust-code"):
        submission_kit.caption(tmp_path / "run", [demo.test[0].images])


def test_files_that_miss_images_are_refused_with_the_cause(files, tmp_path):
    with pytest.raises(InputError, match=r"test\.json has no text for .* validation images"):
        reranked(tmp_path, files=files[::-1])
    with pytest.raises(InputError, match="must be two"):
        reranked(tmp_path, files=files[:1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"utility": "concepts"}, "cannot be a utility"),
        ({"utility": "rogue-1"}, "no metric 'rogue-1'"),
        ({"models": {"bertscore": "a/b"}}, "no part of utility"),
    ],
)
def test_a_utility_that_cannot_be_meant_is_refused(files, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        reranked(tmp_path, files=files, **settings)


@pytest.mark.slow
def test_a_model_based_utility_takes_a_stand_in(demo, files, tmp_path):
    models = {"bertscore": str(Path(__file__).parents[1] / "fixtures/ranking/deberta")}
    written = reranked(tmp_path, files=files, utility="bertscore", models=models)
    assert written == {study.id: study.caption for study in demo.test}


def test_the_ranking_learns_which_feature_tells_the_score():
    features = np.random.default_rng(0).normal(size=(2000, 4, 2))
    offers = [Offer(list("abcd"), np.zeros(4), 1.0, rows) for rows in features]
    theta = learn_weights(offers, list(features[..., 1] + 5), start=np.array([1.0, 0.0]))
    np.testing.assert_allclose(theta, [0, 1], atol=0.03)


def test_images_of_one_name_in_different_folders_keep_their_own_texts(tmp_path):
    (tmp_path / "mine.tsv").write_text("p1/0.png\tfirst\np2\\0.png\tsecond\nall/7.png\tthird\n")
    ids = {tmp_path / "a": "p1/0", tmp_path / "b": "p2/0", tmp_path / "c": "7"}
    found = file_candidates(tmp_path / "mine.tsv", [(image,) for image in ids], ids, final=True)
    assert [[one.text for one in texts] for texts in found] == [["first"], ["second"], ["third"]]
