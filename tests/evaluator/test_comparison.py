import json

import numpy as np
import pytest

from evaluator import InputError, compare, score
from evaluator.comparison.comparing import compare_predictions
from evaluator.comparison.controls import distinct_outputs, shuffled_score
from evaluator.comparison.rendering import render
from evaluator.comparison.significance import holm, intervals, paired_p_values
from evaluator.formats.caption_files import write_captions
from evaluator.metrics.measure import mean_of

TRUTH = {f"image{number}": f"left{number} lung{number} mass{number} seen" for number in range(30)}
HALF_RIGHT = {image: text if image < "image22" else "rib" for image, text in TRUTH.items()}


@pytest.fixture
def run_folder(tmp_path, write):
    def make(name, predictions, references=TRUTH, **changes):
        record = {
            "label": name,
            "trial": False,
            "dataset": {"name": "toy", "fingerprint": "f"},
            "metric": "imageclef",
            "text": None,
            "reported_split": "test",
        }
        folder = write(f"{name}/result.json", record | changes).parent
        write_captions(folder / "test.tsv", predictions)
        write_captions(folder / "references/test.tsv", references)
        write_captions(folder / "references/train.tsv", dict(list(TRUTH.items())[:3]))
        write_captions(folder / "controls/constant/test.tsv", dict.fromkeys(references, "seen"))
        return folder

    return make


def test_the_interval_of_a_mean_agrees_with_theory():
    values = np.random.default_rng(1).normal(size=400)
    margin = 1.96 * values.std() / 20
    [interval] = intervals([mean_of(values)])
    assert interval == pytest.approx((values.mean() - margin, values.mean() + margin), abs=0.01)


def test_the_paired_test_agrees_with_counting_every_swap():
    # Of the 32 ways to swap five equal differences, two are as extreme as none.
    base = np.arange(5.0)
    assert paired_p_values([mean_of(base), mean_of(base + 0.1)])[0, 1] == pytest.approx(
        2 / 32, abs=0.01
    )
    assert paired_p_values([mean_of(base), mean_of(base)])[0, 1] == 1


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_controls():
    assert shuffled_score({"a": "rib", "b": "cyst"}, {"a": "rib", "b": "cyst"}) == 0
    assert distinct_outputs(["Left  lung", "left lung", "rib"]) == 2


def test_run_folders(run_folder):
    compared = compare([run_folder("good", TRUTH), run_folder("half", HALF_RIGHT)])
    good, half, constant = compared.rows
    assert good.scores["bleu"].beats == ("half", "constant")
    assert half.scores["bleu"].interval[0] < 0.5 < half.scores["bleu"].interval[1]
    assert (good.distinct, constant.distinct, compared.verbatim) == (30, 1, 0.1)
    assert constant.shuffled == constant.scores["bleu"].value


def test_corpus_metrics_are_resampled_as_corpora():
    [row] = compare_predictions({"half": HALF_RIGHT}, TRUTH, "coco", meteor=False).rows
    bleu = row.scores["bleu_4"]
    assert bleu.value == pytest.approx(score(HALF_RIGHT, TRUTH, "coco", meteor=False).main)
    assert bleu.interval[0] < bleu.value < bleu.interval[1]
    assert bleu.p_values == {}


def test_the_seed_decides_the_result_and_the_order_of_rows_does_not():
    runs = {"half": HALF_RIGHT, "good": TRUTH}
    first = compare_predictions(runs, TRUTH, seed=3)
    assert first == compare_predictions(runs, dict(reversed(TRUTH.items())), seed=3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trial": True}, "is a trial"),
        ({"references": HALF_RIGHT}, "references differ"),
        ({"metric": "coco"}, "Choose one with --metric"),
        ({"label": None}, "not a run's record"),
    ],
)
def test_what_cannot_be_compared_is_refused(run_folder, changes, message):
    with pytest.raises(InputError, match=message):
        compare([run_folder("one", TRUTH), run_folder("two", TRUTH, **changes)])


def test_plain_files_need_references_and_keep_apart(tmp_path):
    paths = [tmp_path / name / "test.tsv" for name in ("one", "two")]
    for path in paths:
        write_captions(path, TRUTH)
    assert len({row.label for row in compare(paths, TRUTH).rows}) == 2
    with pytest.raises(InputError, match="--references"):
        compare(paths)


def test_labels_stay_text_in_every_format():
    label = "<b>_5%|&"
    compared = compare_predictions({label: TRUTH, "half": HALF_RIGHT}, TRUTH)
    assert f"a  {label}  100.00 (100.00, 100.00) b" in render(compared, "text")
    assert r"\<b\>\_5%\|\&" in render(compared, "markdown")
    assert r"\textless{}b\textgreater{}\_5\%\textbar{}\&" in render(compared, "latex")
    assert json.loads(render(compared, "json"))["rows"][0]["label"] == label
