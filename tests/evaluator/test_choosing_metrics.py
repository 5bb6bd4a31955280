"""Several metrics at once, users' own, and scores from elsewhere."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import evaluator
from evaluator import InputError, compare, score
from tests.evaluator.run_folders import TRUTH, right_on

MINE = """
from evaluator import Metric, mean_of

class Brevity(Metric):
    name = "brevity"
    titles = {"brevity": "Brevity"}

    def measure(self, candidates, references, images=None):
        return {"brevity": mean_of([1 / len(text.split()) for text in candidates])}

class Bytes(Brevity):
    needs_images = True

    def measure(self, candidates, references, images=None):
        return {"brevity": mean_of([views[0].stat().st_size for views in images])}

class Short(Brevity):
    def measure(self, candidates, references, images=None):
        return super().measure(candidates[1:], references[1:])

class Bare(Brevity):
    def measure(self, candidates, references, images=None):
        return [1.0 for _ in candidates]

class Untitled(Metric):
    measure = Brevity.measure
"""
PAIR = {"a": "left renal cysts", "b": "rib"}, {"a": "left renal cyst", "b": "rib"}
PARTS = {"bertscore": 0.6, "similarity": 1.1, "BLEURT": 0.3, "AlignScore": 0.1, "UMLS F1": 0.2}


@pytest.fixture
def mine(write):
    return write("mine.py", MINE)


def test_the_public_names_resolve():
    assert all(getattr(evaluator, name) for name in evaluator.__all__)


def test_the_command_and_python_agree_on_an_edition(command, write):
    files = write("ours.json", PAIR[0]), write("truth.json", PAIR[1])
    printed, scores = (
        command("score", *files, "--edition", 2026, "--json"),
        score(*PAIR, edition=2026),
    )
    assert json.loads(printed.stdout) == {"scores": scores.values, "signature": scores.signature}
    assert list(scores.values) == ["rouge_1"]
    assert "--metric bertscore" in printed.stderr


def test_metrics_with_one_key_are_kept_apart():
    scores = score(*PAIR, ["rouge-1", "imageclef", "ImageCLEF-2022", "rouge-1"])
    alone = [score(*PAIR, name).main for name in ("rouge-1", "imageclef", "imageclef-2022")]
    assert scores.values == dict(zip(["rouge_1", "bleu", "bleu_2"], alone, strict=True))
    assert scores.main == alone[0]
    assert scores.to_frame().loc["b", "bleu_2"] == 1
    assert "BLEU #2" in scores._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "blue"}, "no metric 'blue'. Choose from imageclef"),
        ({"metric": ["rouge-1", "concepts"]}, "different tasks"),
        ({"models": {"rouge-1": "x"}}, "runs no model"),
        ({"layer": 3}, "--layer goes with"),
        ({"edition": 2019}, "no caption task"),
    ],
)
def test_options_that_nothing_would_follow_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        score(*PAIR, **options)


def test_cider_of_one_image_is_explained():
    scores = score({"a": "left lung"}, {"a": "left lung"}, "coco", "none", meteor=False)
    assert scores.values["cider_d"] == 0
    assert "always 0 for one image" in scores.notes[0]


def test_a_users_metric_is_signed_by_its_code_and_not_its_path(mine):
    before = score(*PAIR, f"{mine}:Brevity")
    assert before.values == {"brevity": pytest.approx(2 / 3)}
    assert str(mine.parent) not in before.signature
    mine.write_text(MINE.replace("1 / len", "2 / len"))
    after = score(*PAIR, f"{mine}:Brevity")
    assert after.main == 2 * before.main
    assert after.signature != before.signature


def test_the_manuals_metric_works(write):
    manual = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    code = write("mine.py", re.findall(r"```python\n(.*?)```", manual, re.S)[0])
    assert score(*PAIR, f"{code}:WordRecall").main == pytest.approx((2 / 3 + 1) / 2)


def test_a_stand_in_shows_in_signature_and_title(mine, tmp_path):
    scores = score(*PAIR, f"{mine}:Brevity", models={"brevity": tmp_path / "tiny"})
    assert scores.titles == {"brevity": "Brevity (tiny)"}
    assert "|model:tiny|" in scores.signature


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Short", "each of the 2 pairs"),
        ("Bare", "must return a dict"),
        ("Untitled", "must define name and titles"),
        ("Bytes", "--images"),
    ],
)
def test_a_slip_in_a_users_metric_is_explained(mine, name, message):
    with pytest.raises(InputError, match=message):
        score(*PAIR, f"{mine}:{name}")


def test_a_metric_gets_each_pairs_images(mine, write):
    folder = write("images/b.jpg", "1").parent
    with pytest.raises(InputError, match="1 missing id"):
        score(*PAIR, f"{mine}:Bytes", images=folder)
    write("images/a.png", "123")
    assert list(score(*PAIR, f"{mine}:Bytes", images=folder).per_image["brevity"]) == [3, 1]


def table(**parts):
    return pd.DataFrame(parts, index=list(TRUTH))


@pytest.mark.parametrize(("edition", "relevance"), [(2026, 3 / 4), (2025, 2.7 / 3)])
def test_the_campaigns_means_follow_the_edition(edition, relevance):
    compared = compare([TRUTH], TRUTH, edition=edition, scores=[table(**PARTS)])
    values = {key: estimate.value for key, estimate in compared.rows[0].scores.items()}
    assert (values["relevance"], values["factuality"]) == pytest.approx((relevance, 0.15))
    assert values[compared.main] == values["overall"] == pytest.approx((relevance + 0.15) / 2)


def test_a_mean_is_shown_only_with_all_its_parts():
    parts = {name: value for name, value in PARTS.items() if name != "similarity"}
    titles = compare([TRUTH], TRUTH, edition=2026, scores=[table(**parts)]).titles
    assert titles.keys() & {"relevance", "factuality", "overall"} == {"factuality"}


@pytest.mark.parametrize(
    "saved",
    [
        lambda frame: frame.to_csv(),
        lambda frame: frame.to_csv(sep=";", decimal=",", index_label="Image ID"),
        lambda frame: "My scores\n\n" + frame[::-1].to_csv(sep="\t", index_label="id"),
        lambda frame: frame.reset_index(names="id").to_csv(),
    ],
)
def test_scores_from_elsewhere_are_tested_like_any_metric(write, saved):
    tables = [write(f"{value}.csv", saved(table(RadGraph=value))) for value in (0.25, 0.5)]
    compared = compare({"a": TRUTH, "b": right_on(9)}, TRUTH, "radgraph", scores=tables)
    estimate = compared.rows[1].scores[compared.main]
    assert (compared.titles, estimate.value, estimate.beats) == (
        {"radgraph": "RadGraph"},
        0.5,
        ("a",),
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,0.5\nb,0.5\n", "needs a header"),
        ("id,x\na,0.5\n", "1 missing id"),
        ("id,x\na,0.5\nb,\n", "'' is no number"),
        ("id,x\na,0.5\nb,nan\n", "'nan' is no number"),
        ("id,x\na,0.5\nb,0,5\n", "does not fit the header"),
        ("id,x\na,0.5\na,0.5\nb,1\n", "repeated"),
        ("id,similarity\na,95\nb,80\n", "Divide it by 100"),
        ("id,UMLS F1,umls_f1\na,1,1\nb,1,1\n", "two columns"),
    ],
)
def test_a_doubtful_table_is_refused(write, content, message):
    with pytest.raises(InputError, match=message):
        compare([PAIR[0]], PAIR[1], scores=[write("scores.csv", content)])
