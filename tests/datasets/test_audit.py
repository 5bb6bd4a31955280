import json
import shutil

import numpy as np
import pytest
from PIL import Image

from submission_kit.datasets.audit import audit
from submission_kit.datasets.near_duplicates import NEAR_DUPLICATE, find_near_duplicates
from submission_kit.datasets.opening import open_dataset
from submission_kit.datasets.overlap import SplitOverlap
from tests.datasets.downloads import lay_out_as_download, unpack


def test_a_clean_set_passes(cli):
    checked = cli("check", "demo")
    assert checked.exit_code == 0
    assert "130 train, 30 val, 40 test" in checked.stdout


def test_every_fault_is_found(cli, demo_copy):
    images = demo_copy / "images"
    (images / "demo001.jpg").write_bytes(b"")
    (images / "demo002.jpg").rename(images / "stray.jpg")
    shutil.copy(images / "demo003.jpg", images / "demo160.jpg")
    Image.open(images / "demo004.jpg").resize((400, 400)).save(images / "demo161.jpg", quality=70)
    (demo_copy / "val.tsv").write_text("demo130\t\ndemo131\tThe cyst, the cyst.\n")
    (demo_copy / "cases.tsv").write_text("demo005\tA\ndemo162\tA\ndemo006\tB\ndemo007\tB\n")

    checked = cli("check", demo_copy, "--json")
    found = json.loads(checked.stdout)
    assert checked.exit_code == 1
    assert found["unreadable"] == [f"{images / 'demo001.jpg'}: the file is empty"]
    assert found["missing"] == [str(images / "demo002.jpg")]
    assert str(images / "stray.jpg") in found["unused"]
    assert found["empty_captions"] == ["demo130"]
    assert found["duplicates"] == [["train/demo003", "test/demo160"]]
    assert ["train/demo004", "test/demo161"] in found["near_duplicates"]
    assert found["shared_cases"] == ["A"]
    assert found["statistics"]["captions"] == 132
    assert found["statistics"]["words_per_caption"]["least"] == 0


def test_what_the_thesis_split_would_put_on_both_sides(demo_copy):
    images = demo_copy / "images"
    for name in ("val.tsv", "cases.tsv"):
        (demo_copy / name).unlink()
    assert audit(open_dataset(demo_copy)).thesis_split.same_image == 0
    for number in range(1, 130):
        shutil.copy(images / "demo000.jpg", images / f"demo{number:03}.jpg")
    (demo_copy / "cases.tsv").write_text("".join(f"demo{n:03}\tA\n" for n in range(130)))
    found = audit(open_dataset(demo_copy))
    assert (found.duplicates, found.shared_cases) == ([], [])
    assert found.thesis_split == SplitOverlap(26, 26, 26, 0, 26)


def test_findings_are_kept_until_the_data_change(demo_copy, monkeypatch):
    first = audit(open_dataset(demo_copy))
    with monkeypatch.context() as patch:
        patch.delattr("submission_kit.datasets.audit.find_overlap")
        assert audit(open_dataset(demo_copy)) == first
    shutil.copy(demo_copy / "images/demo003.jpg", demo_copy / "images/demo160.jpg")
    assert audit(open_dataset(demo_copy)).duplicates == [["train/demo003", "test/demo160"]]


@pytest.mark.parametrize("noise", [0, 1, 3, 4, 60])
def test_near_duplicates_equal_those_of_a_full_search(noise):
    random = np.random.default_rng(noise)
    pixels = random.integers(20, 236, 256) + random.normal(0, noise, (900, 256))
    thumbnails = pixels.clip(0, 255).astype(np.uint8)
    correlations = np.corrcoef(thumbnails)[:300, 300:]
    found = find_near_duplicates(thumbnails[:300], thumbnails[300:])
    decided = np.abs(correlations.max(axis=1) - NEAR_DUPLICATE) > 1e-6
    assert ((found >= 0) == (correlations.max(axis=1) >= NEAR_DUPLICATE))[decided].all()
    assert (correlations[found >= 0, found[found >= 0]] > NEAR_DUPLICATE - 1e-6).all()


def test_copies_in_a_download_are_not_unused_images(cli, tmp_path):
    lay_out_as_download("demo", tmp_path / "clef", 2027)
    lines = cli("check", "clef").stdout.splitlines()
    assert lines[0] == "clef: 130 train, 30 val, 40 test; ImageCLEF 2027"
    assert "Ignored dev_concept/images: no study takes its image from there" in lines
    assert ["Unused", "images", "0"] in [line.split() for line in lines]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_control_codes_do_not_reach_the_terminal(cli, tmp_path, options):
    files = {"train.tsv": "a\x1b]0;x\x07\t\x1b]0;y\x07 lung \x9b2J\n", "notes\x1b]0;.txt": ""}
    printed = cli("check", unpack(tmp_path / "data", files), *options).stdout
    assert "lung" in printed
    assert not set(printed) & set("\x1b\x07\x9b")
