from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from evaluator.metrics.base import MetricOptions
from evaluator.metrics.registry import find_metric
from submission_kit import nearest as search
from submission_kit.captioners.base import Labelled, Prediction
from submission_kit.captioners.ensembles.vote import Vote, VoteSettings
from submission_kit.captioners.retrieval.neighbours import Neighbours, NeighbourSettings
from submission_kit.captioners.sentences import frequent_sentences, split_sentences, summary
from submission_kit.captioners.stems import commonest_words, unstemmed
from submission_kit.datasets.dataset import Study

VECTORS = arrays(np.float32, st.tuples(st.integers(1, 12), st.just(3)), elements=st.integers(-2, 2))


@settings(derandomize=True, deadline=None)
@given(VECTORS, VECTORS, st.integers(1, 14))
def test_blocked_search_equals_a_full_stable_sort(queries, index, count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "PRODUCTS_PER_BLOCK", 20)
        rows, _ = search.nearest(queries, index, count)
    assert (rows == np.argsort(-queries @ index.T, kind="stable")[:, :count]).all()


def fitted(folder, **choices):
    """Here an "image" is its own feature vector."""
    bank = SimpleNamespace(read=lambda _, images: np.array(images, np.float32))
    train = [Study("a", ((1, 0), (0, 1)), "A"), Study("b", ((4, 3),), "B")]
    captioner = Neighbours(NeighbourSettings(**choices), SimpleNamespace(bank=bank), folder, {})
    captioner.fit(Labelled(train, [Study("c", ((1, 9),), "C")], []))
    return captioner


def retrieved(folder, query, final=True, **choices):
    return fitted(folder, **choices).predict([query], final=final)[0].text


def test_candidates_are_the_nearest_studies_captions(tmp_path):
    (offered,) = fitted(tmp_path).candidates([((1, 8),)], 5, final=True)
    assert [(one.text, one.neighbours[0].id) for one in offered] == [
        ("C", "c"),
        ("A", "a"),
        ("B", "b"),
    ]
    (offered,) = fitted(tmp_path).candidates([((1, 8),)], 1, final=False)
    assert [one.text for one in offered] == ["A"]


def test_only_the_final_search_sees_dev(tmp_path):
    assert retrieved(tmp_path, ((1, 9),), final=True) == "C"
    assert retrieved(tmp_path, ((1, 9),), final=False) == "A"


def test_views_and_similarity(tmp_path):
    swapped = ((0, 1), (1, 0))
    assert retrieved(tmp_path, swapped, final=False) == "A"
    assert retrieved(tmp_path, swapped, final=False, views="stacked") == "B"
    assert retrieved(tmp_path, ((4, 3),), similarity="matmul") == "A"


def vote(folder, *captions, **choices):
    """The members are listed worst first: only the last one gets dev right."""

    def says(test, dev="nothing"):
        return SimpleNamespace(predict=lambda _, final: [Prediction(test if final else dev)])

    members = {str(number): says(caption) for number, caption in enumerate(captions[:-1])}
    members["best"] = says(captions[-1], dev="lung")
    context = SimpleNamespace(selection=find_metric("imageclef", MetricOptions()))
    parents = members | {"blind": says("fallback")}
    ensemble = Vote(VoteSettings(members=tuple(members), **choices), context, folder, parents)
    ensemble.fit(Labelled([], [Study("dev", (), "lung")], []))
    return ensemble.predict([()], final=True)[0]


def test_votes_compare_preprocessed_captions(tmp_path):
    assert vote(tmp_path, "The cysts.", "a cyst", "mass", fallback="blind").text == "The cysts."


def test_a_tie_goes_to_the_best_member_on_dev(tmp_path):
    assert vote(tmp_path, "cyst", "cyst", "mass", "mass", fallback="blind").text == "mass"
    assert vote(tmp_path, "cyst", "node", "mass").text == "mass"


def test_the_fallback_answers_when_all_differ(tmp_path):
    answer = vote(tmp_path, "cyst", "node", "mass", fallback="blind", unit="sentence")
    assert (answer.text, answer.fallback) == ("fallback", True)
    assert vote(tmp_path, "alone", fallback="blind").text == "alone"


def test_sentences():
    text = "See Fig. 2, e.g. the 3.5 cm cyst. Normal MR. Why? None!"
    assert split_sentences(text) == [
        "See Fig. 2, e.g. the 3.5 cm cyst.",
        "Normal MR.",
        "Why?",
        "None!",
    ]
    captions = ["Axial CT. Left cyst.", "Big renal mass with cyst. Left cysts.", "Renal mass."]
    assert frequent_sentences(captions, 2) == "Axial CT. Left cyst."
    assert summary(captions, 1) == "Big renal mass with cyst."


def test_a_stem_is_written_as_its_commonest_word():
    words = commonest_words(["Bilateral masses", "bilaterally, bilateral mass"])
    assert unstemmed("bilater mass novel", words) == "bilateral mass novel"
