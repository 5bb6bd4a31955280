"""Here an "image" is its own feature vector."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from evaluator.errors import InputError
from submission_kit.captioners.base import Context, Labelled, Prediction
from submission_kit.concepts.constant import ConstantConcepts
from submission_kit.concepts.ensembles import ConceptAverage, ConceptVote, EnsembleSettings
from submission_kit.concepts.from_file import ConceptFile
from submission_kit.concepts.kernel_head import KernelHead
from submission_kit.concepts.neighbours import ConceptNeighbours
from submission_kit.concepts.rtex import RTEx
from submission_kit.datasets.dataset import Study

BANK = SimpleNamespace(read=lambda _, images: np.array(images, np.float32))
CT, MR, NORMAL, RARE = map(tuple, np.eye(4))
KINDS = {CT: ("CT", "CHEST"), MR: ("MR",), NORMAL: ()}
LEARNERS = [(KernelHead, {}), (KernelHead, {"kernel": "linear"}), (ConceptNeighbours, {"k": 5})]


def studies(kinds, count=10):
    random = np.random.default_rng(count)
    return [
        Study(f"{concepts}{n}", (tuple(kind + random.random(4) / 50),), str(concepts), concepts)
        for kind, concepts in kinds.items()
        for n in range(count)
    ]


DATA = Labelled(studies(KINDS), studies(KINDS, 2), studies({RARE: ("RARE",)}))


@pytest.fixture
def fitted(tmp_path_factory):
    def fit(kind, data=DATA, parents=None, edition=None, ids=None, **settings):
        context = Context(bank=BANK, weights={}, selection=None, edition=edition, ids=ids or {})
        folder = tmp_path_factory.mktemp("model")
        method = kind(kind.settings_type(**settings), context, folder, parents or {})
        method.fit(data)
        return method

    return fit


@pytest.fixture
def from_file(fitted, tmp_path_factory):
    def fit(*contents, **options):
        paths = [tmp_path_factory.mktemp("files") / "mine.csv" for _ in contents]
        for path, text in zip(paths, contents, strict=True):
            path.write_text(text)
        ids = {CT: "a", MR: "b"}
        return fitted(ConceptFile, UNTUNED, ids=ids, file=tuple(map(str, paths)), **options)

    return fit


UNTUNED = replace(DATA, dev=[])


def sets(method, *images, final=True):
    predictions = method.predict([(image,) for image in images], final=final)
    assert all(";".join(one.concepts) == one.text for one in predictions)
    return [set(one.concepts) for one in predictions]


@pytest.mark.parametrize("decoding", ["expected-f1", "threshold"])
@pytest.mark.parametrize(("kind", "settings"), LEARNERS)
def test_concepts_and_their_absence_are_learned(fitted, kind, settings, decoding):
    method = fitted(kind, decoding=decoding, **settings)
    assert sets(method, CT, MR, NORMAL, final=False) == [{"CT", "CHEST"}, {"MR"}, set()]


@pytest.mark.parametrize(("kind", "settings"), LEARNERS)
def test_only_final_predictions_learn_from_all_labelled_studies(fitted, kind, settings):
    method = fitted(kind, **settings)
    assert sets(method, RARE) == [{"RARE"}]
    assert "RARE" not in method.probabilities([(RARE,)], final=False)[0]


def test_no_set_is_empty_where_the_edition_skips_empty_references(fitted):
    mostly_normal = replace(DATA, train=[*DATA.train, *studies({NORMAL: ()}, 30)])
    for kind in (KernelHead, ConstantConcepts):
        assert sets(fitted(kind, mostly_normal, edition=2021), NORMAL) != [set()]
        assert sets(fitted(kind, mostly_normal, edition=2026), NORMAL) == [set()]


def test_the_ridge_grows_with_the_noise_in_the_labels(fitted):
    random = np.random.default_rng(0)
    noisy = [
        Study("", (tuple(random.random(40)),), concepts=(str(random.integers(3)),))
        for _ in range(120)
    ]
    tuned_on_noise = fitted(KernelHead, Labelled(noisy[:60], noisy[60:], []))
    assert tuned_on_noise.load("ridge", float) > 8 * fitted(KernelHead).load("ridge", float)


def test_the_constant_stops_where_a_further_concept_lowers_f1(fitted):
    train = [Study("", (), concepts=tuple(one)) for one in ("AB", "AB", "AC", "A")]
    (answer,) = fitted(ConstantConcepts, Labelled(train, [], [])).predict([()], final=True)
    assert (answer.text, answer.concepts) == ("A;B", {"A": 1, "B": 0.5})


def test_files_are_read_as_people_write_them(from_file):
    method = from_file("ID,CUIs\na.jpg,c1;C2\n", "b\tC3:0.2; C4:0.9\n")
    assert method.probabilities([(CT,), (MR,)], final=True) == [
        {"C1": 1, "C2": 1},
        {"C3": 0.2, "C4": 0.9},
    ]


@pytest.mark.parametrize(
    ("contents", "image", "message"),
    [
        (["a\tC1\n"], MR, "no row for 1 studies: b"),
        (["a\tC1\n"], Path("new.png"), "cannot tag new images"),
        (["a\tC1:high\n"], CT, "id a: .* from 0 to 1"),
        (["a\tC1:nan\n"], CT, "from 0 to 1"),
        (["a\tC1\n", "a\tC2\n"], CT, "a second, different row"),
    ],
)
def test_faulty_files_are_refused(from_file, contents, image, message):
    with pytest.raises(InputError, match=message):
        sets(from_file(*contents), image)


@pytest.mark.parametrize(("edition", "size"), [(2026, 100), (2020, 150), (None, 200)])
def test_a_set_keeps_to_the_editions_limit(from_file, edition, size):
    row = "a\t" + ";".join(f"C{number}" for number in range(200))
    assert len(sets(from_file(row, edition=edition), CT)[0]) == size


def test_averaging_and_voting(fitted, from_file):
    rows = {"x": "a\tC1:0.9;C2:0.4", "y": "a\tC1:0.6;C2:0.4;C3:0.7", "z": "a\tC2:0.7"}
    parents = {name: from_file(row) for name, row in rows.items()}

    def combined(kind, **settings):
        method = fitted(kind, UNTUNED, parents, members=tuple(rows), threshold=0.5, **settings)
        return method.predict([(CT,)], final=True)[0].concepts

    assert combined(ConceptAverage) == {"C1": 0.5, "C2": 0.5}
    assert combined(ConceptVote) == {"C1": pytest.approx(2 / 3)}
    assert combined(ConceptVote, shares=(1, 1, 3)) == {"C2": 0.6}


def test_any_method_of_concepts_can_be_a_member(fitted):
    own = SimpleNamespace(predict=lambda studies, final: [Prediction("C1;C2")] * len(studies))
    assert sets(fitted(ConceptAverage, parents={"own": own}, members=("own",)), CT) == [
        {"C1", "C2"}
    ]


def test_a_member_leaves_with_its_share():
    settings = EnsembleSettings(members=("x", "y", "z"), shares=(1, 2, 3))
    assert settings.without({"y"}).share_of == {"x": 1, "z": 3}
    assert settings.without("xyz") is None


@pytest.mark.parametrize(
    ("tags", "final", "caption"),
    [
        ("MR", True, "('MR',)"),
        ("MR;CHEST", True, "('CT', 'CHEST')"),
        ("RARE", True, "('RARE',)"),
        ("RARE", False, "('CT', 'CHEST')"),
    ],
)
def test_rtex_searches_the_studies_with_the_same_tags_or_else_all(fitted, tags, final, caption):
    tagger = SimpleNamespace(predict=lambda studies, final: [Prediction(tags)])
    data = replace(DATA, train=[study for study in DATA.train if study.concepts])
    method = fitted(RTEx, data, {"concepts": tagger})
    assert method.predict([(CT,)], final=final)[0].text == caption
    assert method.measure(DATA.dev) == {}


def test_rtex_ranks_by_abnormality_where_studies_are_normal(fitted):
    method = fitted(RTEx, parents={"concepts": fitted(KernelHead)})
    abnormal, normal = method.predict([(MR,), (NORMAL,)], final=True)
    assert (abnormal.text, list(abnormal.concepts)) == ("('MR',)", ["MR"])
    assert (normal.text, normal.concepts) == ("()", {})
    assert abnormal.confidence > 0.8 > 0.2 > normal.confidence
    assert method.measure(DATA.dev) == {"abnormality_auc": 1}
