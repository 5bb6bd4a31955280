import json
import re
import shutil
from pathlib import Path

import pytest

from evaluator import read_captions
from evaluator.formats.caption_files import write_captions

pytestmark = pytest.mark.usefixtures("cheap_encoders")
MARKUP = '</script><img src=x onerror="alert(1)"> & more'


def embedded(page):
    return [json.loads(data) for data in re.findall(r'application/json">(.*?)</script>', page)]


def test_the_page_ranks_runs_and_keeps_captions_as_text(cli, demo_copy):
    captions = read_captions(demo_copy / "test.tsv") | {"demo160": MARKUP}
    write_captions(demo_copy / "test.tsv", captions)
    cli("run", "cp4", "word-list", "--data", demo_copy)
    cli("run", "cp5", "--trial", "--data", demo_copy)
    page = Path(cli("report").stdout.strip()).read_text()

    (browser,) = embedded(page)
    assert {label for label, _ in browser["runs"]} == {"cp4", "word-list"}
    assert browser["captions"]["demo160"] == MARKUP
    assert MARKUP not in page
    assert set(browser["thumbnails"]) >= set(captions)
    scores = [float(score) for score in re.findall(r"<b>([\d.]+)</b>", page)]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    assert "51.405 on ImageCLEF 2021" in page
    assert not re.search(r"https?://", page)

    shutil.rmtree(demo_copy)
    (browser,) = embedded(Path(cli("report").stdout.strip()).read_text())
    assert not any(browser["thumbnails"].values())


def test_other_references_get_their_own_section(cli, demo_copy):
    (demo_copy / "test.tsv").write_text("demo160\ndemo161\n")
    cli("run", "constant", "--data", demo_copy, "--seed", 0, "--seed", 1)
    assert len(embedded(Path(cli("report", "--no-images").stdout.strip()).read_text())) == 2
