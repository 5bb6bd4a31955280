"""The generator of `captions`: its spelling, rules and choice, and the whole run."""

from itertools import product

import numpy as np
import pytest

import submission_kit
from evaluator import read_captions
from submission_kit.captioners.mbr.links import goes_on, known_links
from submission_kit.captioners.mbr.rules import Rules
from submission_kit.captioners.mbr.spelling import sentences_of, usual_spellings, written
from submission_kit.captioners.mbr.word_overlap import WordOverlap
from submission_kit.networks.tokenizers import Words

SCANS = {"CT": "liver", "MRI": "brain"}
CAPTIONS = [
    f"{size} {finding} in the {side} {SCANS[scan]} on {scan} ({mark}) of 2 cm."
    for scan, size, finding, side, mark in product(
        SCANS, ("Large", "Small"), ("mass", "masses", "cyst"), ("left", "right"), ("arrow", "star")
    )
]
VECTORS = np.array([[("CT" in text), ("MRI" in text)] for text in CAPTIONS], np.float32)


def test_text_gets_its_capitals_and_spacing_back():
    spellings = usual_spellings(["Axial CT of the T2-weighted mass.", "CT scan. Mass on X-ray."])
    tokens = [t for s in sentences_of("axial ct ( t2-weighted ) , mass. x-ray") for t in s]
    assert written(tokens, spellings) == "Axial CT (T2-weighted), mass. X-ray."
    assert written(tokens, spellings, start=1) == " CT (T2-weighted), mass. X-ray."


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("large cyst in the left liver on ct ( star )", True),
        ("large cyst in the left liver on mri", False),  # never together, and both visual
        ("large cyst the", False),  # never in a row
        ("large cyst in the left liver on ct ( star ) of 2", False),  # an invented number
        ("left right", False),
    ],
)
def test_rules_are_learnt_from_the_captions(text, allowed):
    texts = [" ".join(sentences_of(caption)[0]) for caption in CAPTIONS]
    words = Words.by_frequency(texts, 1)
    ids = [[words.start_id, *row] for row in words.encode(texts)]
    rules = Rules.learn(words, CAPTIONS, ids, VECTORS)
    row = np.array([[words.start_id, *words.encode([text])[0]]])
    steps = [rules.allows(row[:, :end])[0] for end in range(2, row.size + 1)]
    assert (all(steps) and rules.writable[row[0, 1:]].all()) == allowed
    for first, second in (("left", "right"), ("mass", "masses"), ("ct", "mri"), ("cyst", "cyst")):
        assert rules.excludes[words.ids[first], words.ids[second]]


def test_a_link_between_content_words_must_be_in_a_caption():
    words = Words.by_frequency(["mass in the liver .", "cyst of the kidney ."], 1)
    anchors = np.isin(words.tokens, ["<unk>", "mass", "liver", "cyst", "kidney", "."])

    def ids(text):
        return [words.start_id, *words.encode([text])[0]]

    known = known_links([ids("mass in the liver ."), ids("cyst of the kidney .")], anchors)

    def is_allowed(text):
        return goes_on(np.array([ids(text)]), anchors, known)[0]

    assert all(
        map(is_allowed, ["mass", "mass in the", "mass in the liver", "cyst of the kidney ."])
    )
    assert not any(map(is_allowed, ["liver", "mass of", "mass in the kidney", "mass ."]))
    # A user's prefix may hold an unknown word or link, and can still be continued.
    assert all(map(is_allowed, ["tumour liver", "mass of the", "mass of the liver"]))


def test_the_overlap_of_a_stored_run_with_one_f_measure_still_ranks(tmp_path):
    both = WordOverlap.fit(VECTORS, CAPTIONS, np.arange(len(CAPTIONS)), ridge=0.1)
    first = np.hsplit(both.regression.coefficients, 2)[0]
    regression = both.regression._replace(coefficients=first)
    one = both._replace(weights=both.weights[0], typical=both.typical[0], regression=regression)
    one.save(tmp_path / "overlap.npz")
    loaded = WordOverlap.load(tmp_path / "overlap.npz")
    encoded = loaded.encode(["CT of the liver", "MRI of the brain"])
    expected = loaded.expected(encoded, loaded.regression.predict(np.eye(2)))
    assert expected.argmax(axis=1).tolist() == [0, 1]


def test_overlap_and_relevance_prefer_the_images_own_words():
    overlap = WordOverlap.fit(VECTORS, CAPTIONS, np.arange(len(CAPTIONS)), ridge=0.1)
    encoded = overlap.encode(["CT of the liver", "MRI of the brain"])
    predicted = overlap.regression.predict(np.eye(2))
    for scores in (overlap.expected(encoded, predicted), overlap.relevance(encoded, predicted)):
        assert scores.argmax(axis=1).tolist() == [0, 1]


@pytest.mark.slow
@pytest.mark.usefixtures("cheap_encoders")
def test_captions_learns_the_demo_and_continues_a_text(tmp_path):
    small = {"hidden_dim": 64, "epochs": 40, "samples": 4000, "learning_rate": 0.01}
    overrides = {f"generator.{name}": value for name, value in small.items()} | {"neighbours": 0}
    result = submission_kit.run("captions", "demo", tmp_path / "run", overrides=overrides)
    controls = result.record.controls["test"]
    assert result.record.scores["test"]["bleu"] > controls.shuffled + 0.05
    study = submission_kit.open_dataset("demo").test[0]
    (alone,) = submission_kit.caption(result.folder, [study.images])
    assert alone.text == read_captions(result.folder / "test.tsv")[study.id]
    for prefix, start in (("Axial CT", "Axial CT "), ("Axial CT sho", "Axial CT shows ")):
        (continued,) = submission_kit.caption(result.folder, [study.images], prefix=prefix)
        assert continued.text.startswith(start)
        assert continued.text.endswith(".")
