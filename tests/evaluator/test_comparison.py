import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from evaluator import InputError, compare, score
from evaluator.comparison.rendering import render
from evaluator.formats.caption_files import write_captions
from evaluator.metrics.controls import distinct_outputs
from evaluator.metrics.measure import mean_of
from evaluator.metrics.significance import holm, intervals, paired_p_values
from tests.evaluator.run_folders import TRUTH, right_on, write_run

HALF_RIGHT = right_on(15)


@pytest.fixture
def run_folder(tmp_path):
    return lambda name, *arguments, **changes: write_run(tmp_path / name, *arguments, **changes)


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
    assert compare([{"a": "rib", "b": "cyst"}], {"a": "rib", "b": "cyst"}).rows[0].shuffled == 0
    assert distinct_outputs(["Left  lung", "left lung", "rib"]) == 2


def test_run_folders(run_folder):
    compared = compare([run_folder("good", TRUTH), run_folder("half", HALF_RIGHT)])
    good, half, constant = compared.rows
    assert good.scores["bleu"].beats == ("half", "constant")
    assert half.scores["bleu"].interval[0] < 0.5 < half.scores["bleu"].interval[1]
    assert (good.distinct, constant.distinct) == (30, 1)
    assert constant.shuffled == constant.scores["bleu"].value


def test_in_training_counts_all_that_a_test_caption_could_be_retrieved_from(run_folder):
    assert compare(run_folder("run", TRUTH)).verbatim == (3 + 3) / 30


def test_references_that_come_later_score_a_withheld_test_set(run_folder):
    folder = run_folder("run", HALF_RIGHT, files={}, scores={"dev": {}}, reported_split="dev")
    (folder / "references/test.tsv").unlink()
    with pytest.raises(InputError, match="give them with --references"):
        compare(folder, split="test")
    assert compare(folder, TRUTH, split="test").rows[0].scores["bleu"].value == 0.5


def test_corpus_metrics_are_resampled_as_corpora():
    [row] = compare({"half": HALF_RIGHT}, TRUTH, "coco", meteor=False).rows
    bleu = row.scores["bleu_4"]
    assert bleu.value == pytest.approx(score(HALF_RIGHT, TRUTH, "coco", meteor=False).main)
    assert bleu.interval[0] < bleu.value < bleu.interval[1]
    assert bleu.p_values == {}


def test_the_seed_decides_the_result_and_the_order_of_rows_does_not():
    runs = {"half": HALF_RIGHT, "good": TRUTH}
    assert compare(runs, TRUTH, seed=3) == compare(runs, dict(reversed(TRUTH.items())), seed=3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trial": True}, "is a trial"),
        ({"references": HALF_RIGHT}, "references differ"),
        ({"metric": "coco"}, "Choose one with --metric"),
        ({"metric": "mine.py:Mine"}, "no built-in metric"),
        ({"task": "concepts"}, "Compare them apart"),
        ({"label": None}, "not a result of this kit"),
        ({"format_version": 3}, "newer release"),
    ],
)
def test_what_cannot_be_compared_is_refused(run_folder, changes, message):
    with pytest.raises(InputError, match=message):
        compare([run_folder("one", TRUTH), run_folder("two", TRUTH, **changes)])


@pytest.mark.parametrize("changes", [{}, {"format_version": 1, "files": {}}])
@pytest.mark.parametrize("name", ["test.tsv", "references/test.tsv", "controls/constant/test.tsv"])
def test_a_cut_or_missing_file_is_named(run_folder, name, changes):
    folder = run_folder("run", TRUTH, **changes)
    (folder / name).write_text("".join((folder / name).read_text().splitlines(True)[:5]))
    with pytest.raises(InputError, match=f"damaged: {name}"):
        compare([folder])
    (folder / name).unlink()
    with pytest.raises(InputError, match=f"damaged: {name}"):
        compare([folder])


def test_plain_files_need_references_and_keep_apart(tmp_path):
    paths = [tmp_path / name / "test.tsv" for name in ("one", "two")]
    for path in paths:
        write_captions(path, TRUTH)
    labels = [row.label for row in compare(paths, TRUTH).rows]
    assert labels == ["test (one/test.tsv)", "test (two/test.tsv)"]
    with pytest.raises(InputError, match="--references"):
        compare(paths)


def test_seeds_share_a_row_and_other_definitions_do_not(run_folder):
    folders = [
        run_folder(f"seed{seed}", right_on(count), run="my", label=label, seed=seed)
        for seed, (count, label) in enumerate(
            [(12, "my"), (15, "my (seed 1)"), (18, "my (seed 2)")]
        )
    ]
    folders.append(run_folder("other", TRUTH, run="my", label="my", seed=3, settings={"k": 2}))
    ours, other, _ = compare(folders).rows
    assert (ours.label, ours.results, other.label) == ("my (seed0)", (0, 1, 2), "my (other)")
    assert (ours.scores["bleu"].value, ours.scores["bleu"].deviation) == pytest.approx((0.5, 0.1))
    assert ours.label in other.scores["bleu"].beats
    assert len(compare(folders, over_seeds=False).rows) == 5
    assert compare([("Ours", folders[1]), folders[0]]).rows[0].label == "Ours"
    with pytest.raises(InputError, match="not one system"):
        compare({"Ours": [folders[0], folders[3]]})


def test_a_lead_that_one_lucky_seed_makes_is_not_significant():
    def beats(*counts):
        systems = {"ours": list(map(right_on, counts)), "theirs": right_on(10)}
        return compare(systems, TRUTH).rows[0].scores["bleu"].beats

    assert beats(17, 18, 19) == ("theirs",)
    assert beats(30, 10, 9) == ()


def test_an_edition_means_the_same_as_in_score():
    compared = compare([pd.Series(HALF_RIGHT, name="ours")], pd.Series(TRUTH), edition=2026)
    scored = score(HALF_RIGHT, TRUTH, edition=2026)
    assert (compared.signature, compared.notes) == (scored.signature, scored.notes)
    assert compared.to_frame().loc["ours", "rouge_1"] == scored.values["rouge_1"]


def test_texts_without_ids_are_paired_by_position(write):
    files = [
        write(name, "left lung mass\n" * 11 + end) for name, end in (("a", "rib"), ("b", "cyst"))
    ]
    rows = compare(files, files[0], by_position=True).rows
    assert [row.scores["bleu"].value for row in rows] == pytest.approx([1, 11 / 12])


def test_labels_stay_text_in_every_format():
    label = "=<b>_5%|&\x1b[2J"
    compared = compare({label: TRUTH, "half": HALF_RIGHT}, TRUTH)
    assert r"a  =<b>_5%|&\x1b[2J  100.00* (100.00, 100.00) b" in render(compared, "text")
    assert r"\<b\>\_5%\|\&" in render(compared, "markdown")
    assert r"\textless{}b\textgreater{}\_5\%\textbar{}\&" in render(compared, "latex")
    assert "&lt;b&gt;" in compared._repr_html_()
    assert json.loads(render(compared, "json"))["rows"][0]["label"] == label
    best, half = csv.DictReader(io.StringIO(render(compared, "csv")))
    assert (best["run"][:2], best["bleu_beats"], half["bleu"]) == ("'=", "half", "0.5")


@pytest.mark.parametrize(
    ("form", "bold"), [("markdown", r"\*\*(.*?)\*\*"), ("latex", r"\\textbf\{(.*?)\}")]
)
def test_only_the_best_score_is_bold(form, bold):
    assert re.findall(bold, render(compare([HALF_RIGHT, TRUTH], TRUTH), form)) == ["100.00"]


def test_the_command_names_rows(command, run_folder):
    folders = run_folder("k=1", TRUTH), run_folder("k=2", HALF_RIGHT)
    printed = command("compare", folders[0], f"k=2 (ours)={folders[1]}", "--format", "json").stdout
    assert [row["label"] for row in json.loads(printed)["rows"]] == [
        "k=1",
        "k=2 (ours)",
        "constant",
    ]
