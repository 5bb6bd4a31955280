"""Run folders that release 0.1.0 wrote open whole, with the same captions.

They were made from 31 pictures of the demo: `runs/` with `cheap_encoders`, and `trials/` of the
networks that hold a CNN.
"""

import tarfile
from pathlib import Path

import pytest

import evaluator
import submission_kit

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
