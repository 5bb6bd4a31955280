"""The kit against the outputs of the organisers' programs and of pycocoevalcap."""

import shutil
from importlib.util import find_spec

import pytest

from evaluator import InputError, score
from evaluator.metrics.meteor import meteor
from evaluator.text.preprocessing import (
    imageclef_tokens,
    r2gen_text,
    rouge_text,
    stem,
    visualgpt_text,
)

COCO_KEYS = ("bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l", "cider_d")
CLEANERS = {"none": str, "visualgpt": visualgpt_text, "r2gen": r2gen_text}


def exactly(expected):
    return pytest.approx(expected, abs=1e-9, rel=0)


def sides(rows):
    return [{row["id"]: row[side] for row in rows} for side in ("candidate", "reference")]


def test_stems(golden):
    rows = golden("stems")
    assert [stem(row["word"]) for row in rows] == [row["stem"] for row in rows]


def test_imageclef_bleu(golden):
    rows = golden("imageclef_bleu")
    for row in rows:
        for side in ("candidate", "reference"):
            assert imageclef_tokens(row[side]) == row["official"][f"{side}_tokens"]
    scores = score(*sides(rows))
    assert scores.per_image["bleu"] == exactly([row["official"]["score"] for row in rows])
    assert scores.values == exactly({"bleu": 0.7090313196214475})


def test_rouge_1(golden):
    rows = golden("imageclef_rouge1")
    for row in rows:
        for side in ("candidate", "reference"):
            assert rouge_text(row[side]) == row[f"{side}_text"]
    scores = score(*sides(rows), "rouge-1")
    assert scores.per_image["rouge_1"] == exactly([row["rouge1_2025"] for row in rows])


@pytest.mark.parametrize("text", CLEANERS)
@pytest.mark.parametrize("name", ["coco_iu", "coco_edge"])
def test_coco_pairs(golden, name, text):
    rows = golden(name)
    for row in rows:
        for side in ("candidate", "reference"):
            assert CLEANERS[text](row[side]) == row[text][f"{side}_text"]
    scores = score(*sides(rows), "coco", text, meteor=False)
    for key in COCO_KEYS:
        assert scores.per_image[key] == exactly([row[text][key] for row in rows])


def corpora(golden):
    """Each golden corpus: its expected values, its rows, and both sides' cleaned texts."""
    for corpus in golden("coco_corpus"):
        rows = golden(corpus["file"].removesuffix(".jsonl"))
        cleaned = [
            {row["id"]: CLEANERS[corpus[f"{side}_preprocess"]](row[side]) for row in rows}
            for side in ("candidate", "reference")
        ]
        yield corpus, rows, cleaned


def test_coco_corpora(golden):
    for corpus, _, cleaned in corpora(golden):
        values = score(*cleaned, "coco", meteor=False).values
        assert values == exactly({key: corpus[key] for key in COCO_KEYS})


@pytest.mark.skipif(
    not (shutil.which("java") and find_spec("pycocoevalcap")), reason="needs Java and the jar"
)
def test_meteor(golden):
    # Java is slow to start, so every corpus goes through one call, after some awkward pairs.
    candidates = ["left\nlung ||| mass\r", "|||", "a ||||| b |"]
    references = ["left ||| lung\u2028mass", "x\r\ny", "| a"]
    parts = []
    for corpus, rows, (ours, theirs) in corpora(golden):
        parts.append((corpus, rows, slice(len(candidates), len(candidates) + len(rows))))
        candidates += ours.values()
        references += theirs.values()
    measure = meteor(candidates, references)
    for corpus, rows, part in parts:
        assert measure.formula(measure.statistics[part].sum(axis=0)) == exactly(corpus["meteor"])
        if (text := corpus["candidate_preprocess"]) == corpus["reference_preprocess"]:
            assert measure.per_image[part] == exactly([row[text]["meteor"] for row in rows])


@pytest.mark.parametrize("year", [2018, 2022, 2025, 2026])
def test_concept_f1(golden, year):
    for row in golden("concept_f1"):
        arguments = row["prediction"], row["truth"], "concepts"
        if row[f"f1_{year}"] is None:
            with pytest.raises(InputError, match="would reject"):
                score(*arguments, edition=year)
            continue
        values = score(*arguments, edition=year).values
        assert values["f1"] == exactly(row[f"f1_{year}"]), row["case"]
        if f"f1_manual_{year}" in row:
            assert values["f1_manual"] == exactly(row[f"f1_manual_{year}"])
