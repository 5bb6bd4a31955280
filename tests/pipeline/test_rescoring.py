"""Stored scores: a run's assessment, `rescore`, and what `compare` and the summary make of them."""

import json
import tarfile
from pathlib import Path

import pytest

from evaluator import InputError, Measure, Metric, MetricUnavailable, compare, mean_of, score
from evaluator.formats.caption_files import write_captions
from evaluator.results.record import Result, read_result, write_record
from submission_kit import rescore, run
from submission_kit.pipeline.assessment import Reporting
from submission_kit.report.ranking import ranking
from submission_kit.report.summary import summary
from tests.evaluator.run_folders import TRUTH, right_on, write_run

MINE = """
from evaluator import Metric, ratio_of_sums

class Words(Metric):
    name = "words"
    titles = {"words": "Words"}

    def measure(self, candidates, references, images=None):
        counts = ([len(text.split()) for text in side] for side in (candidates, references))
        return {"words": ratio_of_sums(*counts)}
"""


class Slow(Metric):
    name, titles, costly, seconds_per_pair = "slow", {"slow": "Slow"}, True, 2.0
    pairs = 0

    def measure(self, candidates, references, images=None):
        self.pairs += len(candidates)
        return {"slow": mean_of(list(map(str.__eq__, candidates, references, strict=True)))}


class Missing(Slow):
    def measure(self, candidates, references, images=None):
        self.pairs += 1
        raise MetricUnavailable("/models/slow cannot be reached. Save it in /models/slow.")


def assessed(folder, reporting):
    record = reporting.assess(read_result(folder))
    write_record(folder / "result.json", record)
    return Result(folder, record)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def runs(tmp_path):
    return [write_run(tmp_path / f"run{count}", right_on(count)) for count in (30, 15)]


def test_the_record_and_compare_give_one_answer(runs):
    record = rescore(runs[1], ["coco", "rouge-1"]).record
    compared = compare([runs[1]], meteor=False)
    ours, constant = compared.rows
    assert {key: of.value for key, of in ours.scores.items()} == record.scores["test"]
    assert {key: of.interval for key, of in ours.scores.items()} == record.intervals["test"]
    controls = record.controls["test"]
    assert (ours.shuffled, compared.verbatim) == (
        controls.shuffled,
        controls.references_in_training,
    )
    assert constant.scores["rouge_1"].value == controls.constant["rouge_1"]
    assert record.scores["test"]["rouge_1"] == score(right_on(15), TRUTH, "rouge-1").main


@pytest.fixture(autouse=True)
def no_java(monkeypatch):
    monkeypatch.setenv("PATH", "")


def test_a_users_scores_are_compared_without_their_code(runs, tmp_path):
    (code := tmp_path / "mine.py").write_text(MINE)
    for folder in runs:
        rescore(folder, f"{code}:Words")
    code.unlink()
    before = contents(tmp_path)
    for compared in (compare(runs), compare(runs, metric="words")):
        values = [row.scores["words"].value for row in compared.rows]
        assert values == [1, (15 * 4 + 15) / 120, 1 / 4]
    assert compared.main == "words"
    assert contents(tmp_path) == before
    assert not any(str(tmp_path).encode() in content for content in before.values())


def test_an_edited_metric_replaces_its_scores_and_others_stay(runs, tmp_path):
    (code := tmp_path / "mine.py").write_text(MINE)
    rescore(runs[1], [f"{code}:Words", "rouge-1"])
    code.write_text(MINE.replace("*counts", "*[*counts][::-1]"))
    record = rescore(runs[1], f"{code}:Words").record
    assert [metric.name for metric in record.metrics] == ["imageclef", "words", "rouge-1"]
    assert record.scores["test"]["words"] == 120 / 75


def test_a_metric_from_a_notebook_is_computed_again_after_an_edit(runs):
    for code, value in ((MINE, 75 / 120), (MINE.replace("*counts", "*[*counts][::-1]"), 120 / 75)):
        exec(code, cell := {})
        assert rescore(runs[1], cell["Words"]()).record.scores["test"]["words"] == value


def test_a_metric_that_one_run_lacks_leaves_a_gap(runs):
    rescore(runs[0], Slow())
    assert ["slow" in row.scores for row in compare(runs).rows] == [True, False, True]
    with pytest.raises(InputError, match="Add them with `rescore`"):
        compare(runs, metric="slow")


def test_a_run_samples_a_costly_metric_and_rescore_finishes_it(runs):
    slow = Slow()
    results = [assessed(folder, Reporting(slow)) for folder in runs]
    assert slow.pairs == 2 * 2 * 25
    assert "slow scored only a sample" in summary(results[1])
    assert compare(runs).samples == {"slow": 25}

    record = rescore(runs[1], slow).record
    assert (record.metrics[1].images, record.scores["test"]["slow"]) == ({"test": 30}, 0.5)
    sampled = compare(runs).rows[1].scores["slow"].value
    assert sampled == results[1].record.scores["test"]["slow"]

    slow.pairs = 0
    assert assessed(runs[1], Reporting(slow)).record == record
    compare(runs, metric=slow)
    assert slow.pairs == 0


def test_a_run_finishes_without_a_metric_that_is_unavailable(runs):
    reporting = Reporting([missing := Missing(), "rouge-1"])
    for folder in runs:
        result = assessed(folder, reporting)
        assert "This run lacks slow" in summary(result)
        assert result.record.lacking == {"slow": "slow cannot be reached."}
        assert "rouge_1" in result.record.scores["test"]
    assert missing.pairs == 1
    with pytest.raises(InputError, match="Save it in /models/slow"):
        rescore(runs[0], missing)
    assert rescore(runs[0], Slow()).record.lacking == {}


def test_a_formula_that_is_code_is_not_stored(runs):
    class Squared(Slow):
        def measure(self, candidates, references, images=None):
            statistics = super().measure(candidates, references)["slow"].statistics
            return {"slow": Measure(statistics, lambda sums: sums[..., 0] ** 2)}

    with pytest.raises(InputError, match="ratio_of_sums"):
        rescore(runs[0], Squared())


def test_damaged_scores_are_named_and_mended(runs):
    rescore(runs[0], Slow())
    for path in (runs[0] / "scores").iterdir():
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="stored slow scores are damaged"):
        compare(runs[:1])
    rescore(runs[0], Slow())
    assert compare(runs[:1]).rows[0].scores["slow"].value == 1


def test_scores_of_other_predictions_are_never_used(tmp_path):
    folder = write_run(tmp_path / "run", TRUTH, format_version=1, files={})
    rescore(folder, Slow())
    write_captions(folder / "test.tsv", right_on(3))
    with pytest.raises(InputError, match="predictions changed"):
        compare([folder])
    assert rescore(folder).record.scores["test"] == {"bleu": pytest.approx(0.1)}


def test_scores_from_elsewhere_complete_the_overall_score(tmp_path):
    folder = write_run(tmp_path / "run", TRUTH, edition=2026, metric="rouge-1")
    parts = {"bertscore": 0.6, "similarity": 1.1, "bleurt": 0.3, "alignscore": 0.1, "umls": 0.2}
    tables = {name: dict.fromkeys(TRUTH, value) for name, value in parts.items()}
    assert "overall" not in rescore(folder, scores=tables).record.scores["test"]
    result = rescore(folder, scores={"umls-f1": tables["umls"]})
    assert result.record.scores["test"]["overall"] == pytest.approx(0.45)
    assert compare([folder]).main == "overall"
    printed = summary(result)
    assert next(line for line in printed.splitlines() if "Overall" in line).split()[-4] == "37.55"
    assert "another test set" in printed
    with pytest.raises(InputError, match="'stranger', which is in no split"):
        rescore(folder, scores={"radgraph": {"stranger": 1}})


def test_concepts_follow_the_edition_and_the_manual_labels(tmp_path):
    truth = dict.fromkeys(TRUTH, "C1;C0040405") | {"image29": ""}
    predicted = dict.fromkeys(TRUTH, "C1;C0040405")
    early, late = (
        write_run(
            tmp_path / str(y), predicted, truth, edition=y, task="concepts", metric="concepts"
        )
        for y in (2021, 2026)
    )
    manual = dict.fromkeys(TRUTH, "C0040405;C0817096")
    write_captions(late / "references/manual/test.tsv", manual)
    assert rescore(early).record.scores["test"] == {"f1": 1}
    assert rescore(late).record.scores["test"] == pytest.approx({"f1": 29 / 30, "f1_manual": 2 / 3})
    assert compare([late]).rows[0].scores["f1_manual"].value == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="cannot score concepts"):
        rescore(late, "rouge-1")


def test_a_run_that_does_not_beat_its_controls_says_so(tmp_path):
    good, poor = (rescore(write_run(tmp_path / f"run{n}", right_on(n))) for n in (30, 2))
    assert "significantly" not in summary(good)
    assert "not significantly better than the constant or its own outputs" in summary(poor)
    lines = ranking([poor, good]).splitlines()
    assert [line.split()[1] for line in lines[3:6]] == ["run30", "run2", "constant"]


def test_a_result_is_a_table_in_a_notebook(tmp_path):
    result = rescore(write_run(tmp_path / "<run>", right_on(15)), "rouge-1")
    row = result.to_frame().loc["test"]
    assert (row["studies"], row["bleu"], row["rouge_1"], row["in_training"]) == (30, 0.5, 0.5, 0.2)
    assert "<td>ROUGE-1</td><td>100.00</td><td>50.00</td>" in result._repr_html_()
    assert "&lt;run&gt;" in result._repr_html_()


def test_format_1_is_untouched_until_it_is_rescored(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "format-1/runs/cp3"
    before, old = contents(folder), read_result(folder).record
    compare([folder], metric="rouge-1")
    assert contents(folder) == before
    record = rescore(folder, "rouge-1").record
    for split, scores in old.scores.items():
        assert {key: record.scores[split][key] for key in scores} == pytest.approx(scores)
        assert "rouge_1" in record.scores[split]
    assert json.loads((folder / "result.json").read_bytes())["format_version"] == 1


@pytest.mark.usefixtures("cheap_encoders")
def test_a_run_and_compare_resample_whole_cases(demo_copy, tmp_path):
    result = run("cp4", demo_copy, tmp_path / "run", split="case")
    low, high = result.record.intervals["val"]["bleu"]
    compared = compare([result]).rows[0].scores["bleu"]
    assert compared.interval == pytest.approx((low, high))
    assert "case0" not in result.files.cases.read_text()
    images = compare([result.files.predictions("val")], result.files.references("val"))
    narrow = images.rows[0].scores["bleu"].interval
    assert high - low > 1.2 * (narrow[1] - narrow[0])
