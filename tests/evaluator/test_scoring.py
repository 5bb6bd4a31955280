import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator import InputError, __version__, find_metric, score
from evaluator.metrics import cider, meteor, ngrams
from evaluator.metrics.rouge_l import longest_common_subsequence
from evaluator.text.preprocessing import r2gen_vocabulary

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
words = st.lists(st.sampled_from(["left", "lung", "lungs", "the", "3", "."]), max_size=9)
captions = st.lists(words.map(" ".join), min_size=1, max_size=4)


def numbered(texts):
    return {str(number): text for number, text in enumerate(texts)}


@pytest.mark.parametrize(
    ("candidate", "reference", "metric", "expected"),
    [
        ("left renal cyst", "left lung mass", "imageclef", 0.7598356856515925),
        ("cysts", "cyst", "imageclef", 1),
        ("cysts", "cyst", "imageclef-2022", 0),
        ("The left cysts.", "left cyst", "imageclef-2022", 0.5**0.25),
        ("3 cm", "12 cm mass", "rouge-1", 0.8),
        ("c1, C2", "C1;C3", "concepts", 0.5),
    ],
)
def test_one_pair(candidate, reference, metric, expected):
    assert score({"a": candidate}, {"a": reference}, metric).main == pytest.approx(expected)


def test_ids_match_in_any_order_and_with_endings():
    scores = score({"b.JPG": "rib", "a.jpg": "cyst"}, {"a": "cyst", "b": "lung"})
    assert scores.by_id() == {"a": {"bleu": 1}, "b": {"bleu": 0}}


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["a"], r"1 missing id \('b'\)"),
        (["a", "b", "c", "d"], r"2 unknown ids \('c', 'd'\)"),
        (["a", "a.png", "b"], r"1 repeated id \('a'\)"),
    ],
)
def test_unmatched_ids_are_errors_and_not_zeros(ids, message):
    with pytest.raises(InputError, match=message):
        score(dict.fromkeys(ids, "x"), {"a": "x", "b": "x"})


def test_signatures_tell_settings_apart():
    pair = {"a": "x"}, {"a": "x"}
    signed = score(*pair, "coco", "r2gen", meteor=False).signature
    assert signed == f"metric:coco|text:r2gen|version:{__version__}"
    assert "edition:2018" in score(*pair, "concepts", edition=2018).signature
    with pytest.raises(InputError, match="goes with --metric coco"):
        score(*pair, "imageclef", "r2gen")


def test_r2gen_paper_cuts_and_masks_only_the_references(write):
    training = ["Lungs clear."] * 3 + ["Hernia."]
    assert r2gen_vocabulary(training) == [".", "<unk>", "clear", "lungs"]
    predictions = {"a": "Lungs hernia.", "b": "clear " * 58}
    references = {"a": "Lungs hernia.", "b": "clear " * 80}
    annotation = {
        split: [{"id": image, "report": report} for image, report in reports.items()]
        for split, reports in (("train", numbered(training)), ("test", references))
    }
    path = write("annotation.json", annotation)
    scores = score(predictions, path, "coco", "r2gen-paper", split="test", meteor=False)
    assert scores.per_image["rouge_l"] == pytest.approx([2 / 3, 58 / 59])
    with pytest.raises(InputError, match="--training"):
        score(predictions, references, "coco", "r2gen-paper")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "needs Java"),
        ("echo no heap >&2; exit 3", "status 3 (no heap)"),
        ("exec /bin/sleep 30", "did not answer"),
        ("echo 0,5", "answered '0,5"),
    ],
)
def test_other_metrics_survive_a_broken_java(write, tmp_path, monkeypatch, script, message):
    if script:
        write("java", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(meteor, "_jar", lambda: tmp_path / "meteor.jar")
    if "sleep" in (script or ""):
        monkeypatch.setattr(meteor, "SECONDS_TO_ANSWER", 0.2)
    scores = score({"a": "x"}, {"a": "x"}, "coco", "none")
    assert "meteor" not in scores.values
    assert scores.values["rouge_l"] == 1
    assert message in scores.notes[0]


def test_scoring_needs_no_home_folder_and_no_heavy_import(tmp_path):
    program = (
        "import sys, evaluator.cli; assert 'numpy' not in sys.modules;"
        "assert evaluator.score({'a': 'cysts'}, {'a': 'cyst'}).main == 1;"
        "assert not {'nltk', 'scipy', 'pandas', 'submission_kit'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], env={"HOME": str(tmp_path)}, check=True)


def test_working_in_parts_changes_nothing(golden, monkeypatch):
    rows = golden("coco_iu")
    sides = [numbered(row[side] for row in rows) for side in ("candidate", "reference")]
    whole = score(*sides, "coco", meteor=False).per_image
    monkeypatch.setattr(ngrams, "_PAIRS_PER_CHUNK", 5)
    monkeypatch.setattr(cider, "_TOKENS_PER_PART", 20)
    for key, values in score(*sides, "coco", meteor=False).per_image.items():
        assert values == pytest.approx(whole[key], abs=1e-12)


@quick
@given(words, words)
def test_longest_common_subsequence_equals_the_plain_table(first, second):
    table = np.zeros((len(first) + 1, len(second) + 1))
    for i, j in np.ndindex(len(first), len(second)):
        table[i + 1, j + 1] = max(
            table[i, j] + (first[i] == second[j]), table[i, j + 1], table[i + 1, j]
        )
    assert longest_common_subsequence(first, second) == table[-1, -1]


@quick
@given(st.text(max_size=30), st.text(max_size=30), st.sampled_from(["none", "visualgpt", "r2gen"]))
def test_any_text_scores_between_zero_and_one(candidate, reference, text):
    pair = {"a": candidate}, {"a": reference}
    for scores in (score(*pair), score(*pair, "rouge-1"), score(*pair, "coco", text, meteor=False)):
        assert all(0 <= value <= 1 + 1e-12 for value in scores.values.values())


@quick
@given(captions, captions, st.sampled_from(["imageclef", "imageclef-2022", "rouge-1", "coco"]))
def test_all_pairs_agree_with_scoring_each_candidate(candidates, references, metric):
    truth = numbered(references)
    each = [score(dict.fromkeys(truth, text), truth, metric, meteor=False) for text in candidates]
    constants = find_metric(metric).constant_scores(candidates, references)
    assert constants == pytest.approx([scores.main for scores in each], abs=1e-12)
    if metric != "coco":
        rows = [row for scores in each for row in scores.per_image.values()]
        assert np.array_equal(find_metric(metric).pairwise(candidates, references), rows)
