"""What cannot be shown is named, the rest is shown, and nothing private reaches the page."""

import shutil
import tarfile
from pathlib import Path

import pytest
from PIL import Image

from evaluator import read_captions
from tests.report.results import boards, pictures


def page_of(cli, *words):
    done = cli("report", *words)
    return Path(done.stdout.strip()).read_text("utf-8"), done.stderr


def rewrite(path, old, new):
    path.write_text(path.read_text().replace(old, new))


DAMAGE = {
    "cut details": lambda run: (run / "details/test.json").write_text('{"demo1'),
    "cut predictions": lambda run: (run / "test.tsv").write_text("demo160\tx\n"),
    "no references": lambda run: shutil.rmtree(run / "references"),
    "foreign": lambda run: (run / "result.json").write_text('{"accuracy": 0.9}'),
    "future": lambda run: rewrite(run / "result.json", 'format_version": 2', 'format_version": 9'),
}


def test_unusable_folders_and_paths_are_named_and_the_rest_is_shown(cli, tmp_path):
    cli("run", "constant", "--data", "demo", "--out", "runs/whole")
    for name, damage in DAMAGE.items():
        damage(Path(shutil.copytree("runs/whole", f"runs/{name}")))
    Path("empty").mkdir()
    Path("mine.tsv").write_text("a\tb\n")
    page, said = page_of(cli, tmp_path / "runs", "empty", "mine.tsv", "typo", "--no-images")
    for name in (*(f"runs/{name}" for name in DAMAGE), "empty holds", "mine.tsv is", "typo does"):
        assert name in page
        assert name in said
    assert "newer release" in page
    assert "demo160" in page
    assert str(tmp_path) not in page


def test_damaged_scores_cost_only_their_own_run(cli, caption_runs):
    good, poor = (shutil.copytree(run.folder, Path(run.record.run)) for run in caption_runs)
    shutil.rmtree(poor / "scores")
    page, said = page_of(cli, good, poor, "--no-images")
    assert "pixels-1: the stored brevity scores are damaged" in said
    assert "pixels-16 leads" in page


def test_lost_images_are_named_and_data_finds_them(cli, demo_copy):
    cli("run", "constant", "--data", demo_copy)
    moved = demo_copy.rename(demo_copy.with_name("moved"))
    page, said = page_of(cli)
    assert not pictures(page)
    assert "--data" in page
    assert "--data" in said
    page, said = page_of(cli, "--data", moved)
    assert len(pictures(page)) >= 40
    assert not said


def test_thumbnails_hold_pixels_only(cli, demo_copy):
    path = next(demo_copy.rglob("demo160.jpg"))
    Image.open(path).copy().save(path, comment="Patient: DOE^JANE")
    cli("run", "constant", "--data", demo_copy)
    found = pictures(page_of(cli)[0])
    assert found
    assert not any(b"Patient" in picture for picture in found)


@pytest.mark.parametrize("words", [(), ("nowhere",)])
def test_nothing_to_report(cli, words):
    assert "No finished run" in cli("report", *words).stderr


def test_linked_folders_are_followed_once(cli, caption_runs):
    Path("out").mkdir()
    Path("out/linked").symlink_to(caption_runs[0].folder)
    Path("out/loop").symlink_to(Path("out").resolve())
    page, said = page_of(cli, "--no-images")
    assert "pixels-16 leads" in page
    assert not said


def test_an_old_run_whose_ids_restart_shows_no_other_studys_picture(cli, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    run = tmp_path / "format-1/runs/cp4"
    reused, truth = next(iter(read_captions(run / "dev.tsv"))), "references/test.tsv"
    for name in ("test.tsv", truth, "controls/constant/test.tsv", "details/test.json"):
        rewrite(run / name, "demo160", reused)
    shown = boards(page_of(cli, run, "--data", tmp_path / "format-1/scans")[0])
    dev, test = (of for key, of in shown.items() if key.endswith(("/dev", "/test")))
    row = test["ids"].index(reused)
    assert test["texts"][test["references"][row]] == read_captions(run / truth)[reused]
    assert test["pictures"][row]
    assert not dev["pictures"][dev["ids"].index(reused)]
