"""What the page says, as far as that needs no browser."""

import html
import io
import re
import shutil

import pytest
from PIL import Image

import evaluator
import submission_kit
from evaluator.comparison.rendering import render
from evaluator.text.alignment import points
from submission_kit.report import pictures as album
from submission_kit.report.charts import Axis
from tests.report.results import MARKUP, board_html, boards, pictures, run_pixels, words, write


@pytest.fixture(scope="module")
def page(caption_runs, tmp_path_factory):
    folders = [run.folder for run in caption_runs]
    return write(folders, tmp_path_factory.mktemp("page")).read_text("utf-8")


def test_the_verdict_names_its_split_and_the_recorded_lead(page, caption_runs):
    good, poor = (run.record for run in caption_runs)
    for split in good.scores:
        rival = max(poor.scores[split]["bleu"], good.controls[split].constant["bleu"])
        best, said = good.scores[split]["bleu"], words(board_html(page, split))
        assert (
            f"On {split}, pixels-16 leads with {points(best)} BLEU, {points(best - rival)}" in said
        )
        assert f"from {points(best)} to {points(good.controls[split].shuffled)} BLEU" in said


def test_it_opens_on_the_reported_split_and_warns_against_choosing_on_test(page, caption_runs):
    opening = re.findall(r'data-split="(\w+)"[^>]*data-opening', page)
    assert opening == [caption_runs[0].record.reported_split]
    assert "but choose between runs on" in words(board_html(page, "test"))


def test_studies_met_in_training_are_counted_as_the_run_counts_them(page, caption_runs):
    record, data = caption_runs[0].record, boards(page)["scans-captions/test"]
    assert len(data["shared"]) == record.outputs["test"].shared == 10
    assert len(data["repeated"]) / 40 == record.controls["test"].references_in_training
    assert "10 of 40 studies (25%) share a case" in words(board_html(page, "test"))


def test_every_stored_metric_is_shown_without_its_code(page, caption_runs):
    table = board_html(page, "test")
    cells = re.findall(r'data-key="([^"]+)"><span[^>]*>([\d.]+)', table)
    for run in caption_runs:
        for key, value in run.record.scores["test"].items():
            assert (key, points(value)) in cells
    assert len({key for key, _ in cells}) == 3
    assert "Brevity sample of 20" in words(table)


def test_the_exported_tables_are_those_of_compare(page, caption_runs):
    compared = evaluator.compare(caption_runs, split="test").ranked()
    exported = re.findall(r'data-content="([^"]*)"', board_html(page, "test"))
    assert list(map(html.unescape, exported)) == [render(compared, of) for of in ("latex", "csv")]


def test_captions_stay_text_and_nothing_names_a_host_or_a_folder(page, caption_runs):
    assert MARKUP in boards(page)["scans-captions/test"]["texts"]
    assert MARKUP not in page
    assert not re.search(r"https?://", page)
    assert str(caption_runs[0].folder.parents[2]) not in page


def test_many_runs_each_have_a_colour_and_a_line(caption_runs, tmp_path):
    copies = [shutil.copytree(caption_runs[1].folder, tmp_path / f"copy{n}") for n in range(11)]
    page = write(copies, tmp_path, images=False).read_text("utf-8")
    assert len({of["colour"] for of in boards(page)["scans-captions/test"]["systems"]}) == 12
    for chart in re.findall(r'(?s)<figure class="chart">.*?</figure>', page):
        assert len(set(re.findall(r'<polyline stroke="(.*?)"', chart))) == 11
    assert "are level at" in page
    assert "It may be chance." in page
    assert tmp_path.name not in page


def test_a_withheld_test_set_can_be_read_and_other_splits_are_named(demo_copy, tmp_path):
    (demo_copy / "test.tsv").write_text("demo160\ndemo161\n")
    runs = [run_pixels(tmp_path, demo_copy, 2, split="image", seed=seed) for seed in (0, 1)]
    page = write([run.folder for run in runs], tmp_path, images=False).read_text("utf-8")
    test = boards(page)["scans-captions/test"]
    assert (test["ids"], test["references"]) == (["demo160", "demo161"], None)
    assert [len(system["seeds"]) for system in test["systems"]] == [2]
    assert "has no references" in board_html(page, "test")
    assert "Other runs were scored on a different val set" in board_html(page, "val")


def test_the_control_that_is_shown_is_the_one_that_was_scored(tmp_path):
    runs = [run_pixels(tmp_path, "demo", 1), run_pixels(tmp_path, "demo", 8, split="case", seed=3)]
    controls = [evaluator.read_captions(run.files.constant("test"))["demo160"] for run in runs]
    assert controls[0] != controls[1]
    page = write([run.folder for run in runs], tmp_path, images=False).read_text("utf-8")
    data = boards(page)["demo-captions/test"]
    (control,) = (of for of in data["systems"] if of["label"] == "constant")
    shown = dict.fromkeys(data["ids"], data["texts"][control["seeds"][0]["texts"][0]])
    score = evaluator.score(shown, runs[0].files.references("test")).main
    assert f"for every image scores {points(score)}" in board_html(page, "test")


def test_a_constant_is_not_said_to_use_the_images(tmp_path):
    folder = submission_kit.run("constant", "demo", tmp_path / "run").folder
    assert "No run here uses them." in write(folder, tmp_path, images=False).read_text("utf-8")


def test_past_the_limits_pictures_shrink_or_go_and_the_page_says_so(
    caption_runs, tmp_path, monkeypatch
):
    limits = {"MOST_PICTURES": 30, "MOST_BYTES": 30 * album.BYTES_OF_A_SMALL_ONE, "_BATCH": 4}
    for name, value in limits.items():
        monkeypatch.setattr(album, name, value)
    page = write(caption_runs[0].folder, tmp_path).read_text("utf-8")
    sides = [max(Image.open(io.BytesIO(jpeg)).size) for jpeg in pictures(page)]
    assert len(sides) == 30
    assert sides[0] > album.SMALL
    assert f"{sides.count(album.SMALL)} of its 30 pictures are reduced" in page
    assert "further images are left out" in page


def test_pictures_give_way_to_the_texts(caption_runs, tmp_path, monkeypatch):
    monkeypatch.setattr("submission_kit.report.page.PAGE_BYTES", 1000)
    page = write(caption_runs[0].folder, tmp_path).read_text("utf-8")
    assert not pictures(page)
    assert "images are left out" in page
    assert len(boards(page)["scans-captions/test"]["ids"]) == 40


@pytest.mark.parametrize(
    ("values", "ticks"), [([0, 55], (0, 20, 40, 60)), ([-7, 9], (-10, -5, 0, 5, 10)), ([3], (3, 4))]
)
def test_axes_end_in_round_numbers(values, ticks):
    assert Axis.over(values).ticks == ticks
