"""Run folders that release 0.1.0 wrote open whole, with the same captions.

They were made from 31 pictures of the demo: `runs/` with `cheap_encoders`, and `trials/` of the
networks that hold a CNN.
"""

import tarfile
from pathlib import Path

import pytest

import evaluator
import submission_kit
from submission_kit.definitions.graph import resolve_graph

RUNS = ("cp4", "cp18", "consensus", "max-bleu", "concepts", "cp3")
TRIALS = ("iu-r2gen", "iu-m2t", "iu-visualgpt", "cp14")


@pytest.fixture
def stored(tmp_path, cheap_encoders):
    with tarfile.open(Path(__file__).parents[1] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "format-1"


@pytest.mark.parametrize("name", [f"runs/{run}" for run in RUNS] + [f"trials/{t}" for t in TRIALS])
def test_captions_are_the_same(stored, name):
    written = evaluator.read_captions(stored / name / "test.tsv")
    images = [stored / f"scans/images/{image}.jpg" for image in written]
    again = submission_kit.caption(stored / name, images)
    assert [prediction.text for prediction in again] == list(written.values())


@pytest.mark.parametrize("run", RUNS)
def test_compare_gives_the_recorded_score(stored, run):
    record = submission_kit.read_result(stored / "runs" / run).record
    row = evaluator.compare([stored / "runs" / run], split="test").rows[0]
    assert row.scores[record.main_score].value == pytest.approx(
        record.scores["test"][record.main_score]
    )


def test_the_report_shows_their_captions(stored, tmp_path):
    page = submission_kit.write_report([stored / "runs"], tmp_path / "report.html").read_text()
    for run in ("consensus", "max-bleu", "cp3"):
        assert evaluator.read_captions(stored / "runs" / run / "test.tsv")["demo160"] in page


@pytest.mark.parametrize(
    ("definition", "method"),
    [
        ('extends = "concepts"\n[settings]\nepochs = 3\nfine_tune_cnn = false', "tagger"),
        ('extends = "consensus"\n[settings]\nsentences = 2\nmetric = "rouge-1"', "consensus"),
        ('method = "best-bet"\n[settings]\nmembers = ["consensus", "word-list"]', "best-bet"),
        ('extends = "max-bleu"\n[settings]\nmembers = ["word-list"]', "rerank"),
    ],
)
def test_stored_definitions_open(tmp_path, definition, method):
    (tmp_path / "mine.toml").write_text(definition)
    assert resolve_graph(tmp_path / "mine.toml").root.method == method


def test_a_run_finds_its_stored_result_and_force_replaces_it(stored, cli):
    chosen = ("cp4", "--set", "encoder=DINOv2", "--data", stored / "scans")
    folder = stored / "runs/cp4"
    assert cli("result", *chosen, "--out", folder).exit_code == 0
    assert cli("run", *chosen, "--out", folder).exit_code == 0
    assert submission_kit.read_result(folder).record.format_version == 1
    assert cli("submission", folder, "--edition", 2026).exit_code == 0
    before = evaluator.read_captions(folder / "test.tsv")
    assert cli("run", *chosen, "--out", folder, "--force").exit_code == 0
    assert submission_kit.read_result(folder).record.format_version == 2
    assert evaluator.read_captions(folder / "test.tsv") == before
