"""From a campaign's download to a file that its server takes."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import submission_kit
from evaluator import read_captions, score
from evaluator.formats.caption_files import write_captions
from submission_kit.captioners.base import Prediction
from submission_kit.captioners.retrieval.neighbours import Neighbours
from tests.datasets.downloads import lay_out_as_download

pytestmark = pytest.mark.usefixtures("cheap_encoders")


@pytest.mark.parametrize("year", [2026, 2027])
@pytest.mark.parametrize("run", ["cp19", "concepts"])
def test_a_download_gives_a_valid_upload_in_numeric_order(cli, demo_copy, year, run):
    lay_out_as_download(demo_copy, "download", year)
    words = ["--skip-unreachable", "--set", "fallback=constant"] if run == "cp19" else []
    done = cli("run", run, "--data", "download", "--out", "run", *words)
    assert "Upload: run/submission.zip" in done.stdout
    task = "concepts" if run == "concepts" else "captions"
    rules = ("--ids", "download/test", "--edition", year, "--task", task)
    assert cli("validate", "run/submission.zip", *rules).exit_code == 0
    rows = zipfile.ZipFile("run/submission.zip").read("submission.csv").decode().splitlines()
    assert [row.split(",")[0].rpartition("_")[2] for row in rows[1:]] == list(map(str, range(40)))


def test_no_upload_is_guessed_for_an_unknown_year(cli, demo_copy):
    for split in ("train", "val"):
        (demo_copy / f"{split}.tsv").rename(demo_copy / f"{split}_captions.csv")
    done = cli("run", "constant", "--data", demo_copy, "--out", "run")
    assert "--edition" in done.stdout
    assert not list(Path("run").glob("submission*"))
    assert "Give --edition" in cli("submission", "run").stderr
    assert cli("submission", "run", "--edition", 2025).stdout == "run/submission.zip\n"


def test_a_moved_folder_serves_result_and_submission(cli, demo_copy):
    table = cli("run", "cp4", "--data", demo_copy, "--out", "first").stdout
    shutil.move("first", "moved")
    shutil.rmtree(demo_copy)
    assert cli("result", "moved").stdout == table.replace("first", "moved")
    assert submission_kit.submission("moved", 2026).images == 40


@pytest.mark.parametrize("name", ["test.tsv", "submission.tsv", "details/test.json", "model"])
def test_damage_is_noticed_and_mended(cli, name):
    cli("run", "constant", "--out", "run")
    path = Path("run", name)
    shutil.rmtree(path) if path.is_dir() else path.write_text(path.read_text()[:-90])
    for words in (["result", "run"], ["submission", "run", "--edition", 2026]):
        assert "is damaged" in cli(*words).stderr
    assert "Working it out again" in cli("run", "constant", "--out", "run").stderr
    assert submission_kit.read_result("run").damaged(thorough=True) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 2', '"format_version": 3', "newer release"),
        ('"method": "constant"', '"method": "magic"', "Unknown method 'magic'"),
        ('"scores": {', '"scores" {', "is damaged"),
    ],
)
def test_a_record_that_cannot_be_used_gets_a_message(cli, demo_copy, old, new, message):
    cli("run", "constant", "--out", "run")
    Path("run/result.json").write_text(Path("run/result.json").read_text().replace(old, new))
    assert message in cli("caption", "run", demo_copy / "images/demo000.jpg").stderr


def test_no_run_writes_a_blank_caption(cli, monkeypatch):
    monkeypatch.setattr(Neighbours, "predict", lambda _, s, final: [Prediction(" \n")] * len(s))
    record = submission_kit.run("cp4", out="run").record
    assert read_captions("run/test.tsv") == read_captions("run/controls/constant/test.tsv")
    assert record.outputs["test"].fallbacks == 40


def test_a_few_unreadable_images_are_worked_around(cli, demo_copy):
    for name in ("demo003", "demo170"):
        (demo_copy / f"images/{name}.jpg").write_text("<html>")
    done = cli("run", "cp4", "--data", demo_copy, "--out", "run")
    assert "Left out as unreadable (1): demo003" in done.stdout
    assert "constant prediction (1): demo170" in done.stdout
    record = submission_kit.read_result("run").record
    assert (list(record.dataset.unreadable), sum(record.dataset.sizes.values())) == (
        ["demo003", "demo170"],
        199,
    )
    constant = read_captions("run/controls/constant/test.tsv")
    assert read_captions("run/submission.tsv")["demo170"] == constant["demo170"]

    for number in range(20):
        (demo_copy / f"images/demo{number:03}.jpg").write_text("<html>")
    assert "21 of the images cannot be used" in cli("run", "cp4", "--data", demo_copy).stderr


def test_the_kits_own_runs_report_the_given_validation_set(cli, demo_copy):
    cli("run", "constant", "--data", demo_copy, "--out", "run")
    assert read_captions("run/references/val.tsv") == read_captions(demo_copy / "val.tsv")
    cases = read_captions(demo_copy / "cases.tsv")
    train, dev = (read_captions(f"run/references/{split}.tsv") for split in ("train", "dev"))
    assert train | dev == read_captions(demo_copy / "train.tsv")
    assert not {cases[name] for name in train} & {cases[name] for name in dev}


@pytest.mark.parametrize("split", ["image", "case"])
def test_cases_on_both_sides_of_a_split_are_counted(cli, demo_copy, split):
    record = submission_kit.run("cp4", demo_copy, "run", split=split).record
    cases = read_captions(demo_copy / "cases.tsv")
    train, val = (
        [cases[n] for n in read_captions(f"run/references/{s}.tsv")] for s in ("train", "val")
    )
    assert record.outputs["val"].shared == sum(case in train for case in val)
    assert bool(record.outputs["val"].shared) == (split == "image")


def test_a_partly_labelled_test_set_is_named(cli, demo_copy):
    rows = (demo_copy / "test.tsv").read_text().splitlines()
    (demo_copy / "test.tsv").write_text("\n".join(["demo160", *rows[1:]]))
    assert "no label: demo160" in cli("run", "constant", "--data", demo_copy).stdout


@pytest.mark.parametrize("year", [2017, 2021, 2026])
def test_concept_runs_follow_the_editions_rules(cli, demo_copy, year):
    table = demo_copy / "concepts.tsv"
    write_captions(table, read_captions(table) | dict.fromkeys(["demo131", "demo161"], ""))
    cli("run", "concepts", "--data", demo_copy, "--edition", year, "--out", "run")
    scores = json.loads(Path("run/result.json").read_text())["scores"]
    for split, size in {"val": 30, "test": 40}.items():
        again = score(f"run/{split}.tsv", f"run/references/{split}.tsv", "concepts", edition=year)
        assert (len(again.ids), again.values) == (size, scores[split])
        assert again.main > 0.4


def test_caption_keeps_files_apart_and_text_inert(cli, demo_copy):
    table = demo_copy / "train.tsv"
    write_captions(table, {name: f"\x1b[2J{text}" for name, text in read_captions(table).items()})
    cli("run", "constant", "--data", demo_copy, "--out", "run")
    for patient in ("p1", "p2"):
        Path(patient).mkdir()
        shutil.copy(demo_copy / "images/demo000.jpg", f"{patient}/x.jpg")
    printed = cli("caption", "run", "p1", "p2").stdout
    assert [line.split("\t")[0] for line in printed.splitlines()] == ["p1/x.jpg", "p2/x.jpg"]
    assert "\x1b" not in printed
    assert "[2J" in printed
