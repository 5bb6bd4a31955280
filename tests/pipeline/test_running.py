"""Whole runs through the command line, on encoders that cost nothing."""

import json
import random
import shutil
from pathlib import Path

import pytest
from PIL import Image

import submission_kit
from evaluator import read_captions, score
from evaluator.formats.caption_files import write_captions
from submission_kit.datasets.inventory import take_inventory
from submission_kit.pipeline import pretrained
from submission_kit.store.cache import section_size
from submission_kit.vision import feature_bank
from submission_kit.vision.encoders import FeatureSpec
from submission_kit.vision.feature_bank import FeatureBank
from submission_kit.vision.runtime import embedding

pytestmark = pytest.mark.usefixtures("cheap_encoders")
VOTE = ("cp19", "--skip-unreachable", "--set", "fallback=constant")


def record(folder):
    return json.loads(Path(folder, "result.json").read_text())


def test_a_run_writes_what_it_scored(cli):
    done = cli("run", "cp4")
    folder = Path("out/demo/cp4")
    result = record(folder)
    for split in ("dev", "val", "test"):
        again = score(folder / f"{split}.tsv", folder / "references" / f"{split}.tsv")
        assert result["scores"][split] == again.values
    assert result["scores"]["test"]["bleu"] > result["controls"]["test"]["constant"]["bleu"] + 0.1
    assert read_captions(folder / "submission.tsv") == read_captions(folder / "test.tsv")
    assert "51.405 on ImageCLEF 2021 val" in done.stdout
    assert "not comparable" in done.stdout
    assert cli("result", "cp4").stdout == done.stdout


def test_unreachable_members_stop_the_run_or_show_in_its_name(cli, cheap_encoders):
    refused = cli("run", "cp18")
    assert refused.exit_code == 1
    assert "xception_weights_tf_dim_ordering_tf_kernels_notop.h5 in " in refused.stderr
    assert not cheap_encoders
    assert cli("run", "cp8", "--skip-unreachable").exit_code == 1
    assert cli("run", "cp18", "--skip-unreachable").stdout.startswith("cp18 (without cp8, cp10)")
    assert record("out/demo/cp18-without-cp8-cp10")["label"] == "cp18 (without cp8, cp10)"


def test_runs_share_features_and_decode_once(cli, cheap_encoders, demo_copy, monkeypatch):
    decoded, load = [], embedding.load_image
    monkeypatch.setattr(
        embedding, "load_image", lambda path, **_: decoded.append(path) or load(path)
    )
    cli("run", "cp18", "--skip-unreachable", "--data", demo_copy)
    cli("run", *VOTE, "--data", demo_copy)
    assert (len(decoded), set(cheap_encoders.values())) == (200, {200})
    Image.new("L", (50, 50), 90).save(demo_copy / "images/demo000.jpg")
    cli("run", "cp4", "--data", demo_copy)
    assert cheap_encoders["DenseNet121"] == 201
    cli("run", "cp4", "--data", demo_copy, "--set", "resize=bicubic")
    assert cheap_encoders["DenseNet121"] == 401


def test_an_interrupted_run_keeps_its_features(cli, cheap_encoders, monkeypatch):
    load = embedding.load_image

    def until_interrupted(path, **_):
        if cheap_encoders.total() >= 100:
            raise KeyboardInterrupt
        return load(path)

    monkeypatch.setattr(embedding, "load_image", until_interrupted)
    assert cli("run", "cp4").exit_code == 1
    monkeypatch.setattr(embedding, "load_image", load)
    cheap_encoders.clear()
    assert cli("run", "cp4").exit_code == 0
    assert cheap_encoders.total() < 150


def test_a_result_is_never_replaced_unasked(cli, demo_copy):
    run = ("run", "cp4", "--data", demo_copy)
    cli(*run)
    first = record("out/scans/cp4")
    for variant in (["--seed", 1], ["--split", "case"], ["--trial"], ["--set", "resize=bicubic"]):
        assert cli(*run, *variant).stdout.startswith("cp4 (")
        assert "different result" in cli(*run, *variant, "--out", "out/scans/cp4").stderr
    write_captions(
        demo_copy / "val.tsv", dict.fromkeys(read_captions(demo_copy / "val.tsv"), "new")
    )
    assert cli(*run).exit_code == 0
    assert record("out/scans/cp4") == first
    assert len(list(Path("out/scans").iterdir())) == 6
    cli(*run, "--trial", "--out", "out/scans/cp4", "--force")
    assert record("out/scans/cp4")["trial"]
    assert not Path("out/scans/cp4/submission.tsv").exists()


def test_the_data_folder_is_no_place_for_results(cli, demo_copy):
    before = (demo_copy / "test.tsv").read_bytes()
    refused = cli("run", "cp4", "--data", demo_copy, "--out", demo_copy, "--force")
    assert "not a run folder" in refused.stderr
    assert (demo_copy / "test.tsv").read_bytes() == before


@pytest.mark.parametrize("run", [VOTE, ("knn-sentences",), ("constant",), ("max-bleu",)])
def test_names_order_and_test_captions_change_no_caption(cli, demo_copy, run):
    cli("run", *run, "--data", demo_copy, "--out", "before")
    old = [image.stem for image in sorted((demo_copy / "images").iterdir())]
    numbers = random.Random(0).sample(range(999), len(old))
    new = {name: f"x{number}" for name, number in zip(old, numbers, strict=True)}
    for name in old:
        (demo_copy / f"images/{name}.jpg").rename(demo_copy / f"images/{new[name]}.jpg")
    for table in demo_copy.glob("*.tsv"):
        rows = read_captions(table).items()
        hidden = table.stem == "test"
        write_captions(table, dict(sorted((new[n], "zzz" if hidden else t) for n, t in rows)))
    cli("run", *run, "--data", demo_copy, "--out", "after")
    before = read_captions("before/test.tsv")
    assert read_captions("after/test.tsv") == {new[name]: text for name, text in before.items()}


def test_caption_needs_neither_the_cache_nor_the_data(cli, demo_copy, tmp_path):
    cli("run", *VOTE, "--data", demo_copy, "--out", "first")
    images = Path(shutil.move(demo_copy / "images", tmp_path / "new"))
    shutil.rmtree(demo_copy)
    shutil.rmtree(tmp_path / "cache")
    shutil.move("first", "moved")
    paths = [images / f"{name}.jpg" for name in read_captions("moved/test.tsv")]
    assert cli("caption", "moved", *paths).stdout == Path("moved/test.tsv").read_text()
    assert submission_kit.caption("moved", paths[:1])[0].neighbours


def test_a_campaigns_file_is_written_and_validates(cli, demo_copy):
    (demo_copy / "dataset.toml").write_text("edition = 2026")
    assert (
        "Upload: run/submission.zip"
        in cli("run", "cp4", "--data", demo_copy, "--out", "run").stdout
    )
    ids = ("--ids", demo_copy / "test.tsv")
    assert cli("validate", "run/submission.zip", *ids, "--edition", 2026).exit_code == 0
    made = cli("submission", "cp4", "--data", demo_copy, "--out", "run", "--edition", 2021)
    assert cli("validate", made.stdout.strip(), *ids, "--edition", 2021).exit_code == 0


def test_seeds_give_a_spread_and_runs_compare(cli):
    assert "cp4 over 2 seeds" in cli("run", "cp4", "--seed", 0, "--seed", 1).stdout
    cli("run", "cp5")
    table = cli("compare", "out/demo/cp4", "out/demo/cp5").stdout
    assert all(name in table for name in ("cp4", "cp5", "constant"))


def test_only_a_run_that_looks_needs_the_images(cli, demo_copy):
    (demo_copy / "images/demo003.jpg").unlink()
    assert "demo003.jpg: not found" in cli("run", "cp4", "--data", demo_copy).stderr
    assert cli("run", "constant", "--data", demo_copy).exit_code == 0


def test_reports_are_scored_under_every_convention(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")  # No Java, so no wait for METEOR.
    cli("run", "iu-1nn-stacked", "--data", "demo-two-view", "--out", "run")
    assert list(record("run")["conventions"]) == ["none", "visualgpt", "r2gen", "r2gen-paper"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "cp4", "--data", "nowhere"], "nowhere: no such folder"),
        (["run", "cp4", "--data", "."], "no training captions"),
        (["run", "cp4", "cp199"], "Did you mean cp19?"),
        (["run", "cp4", "--set", "encodr=x"], "Did you mean encoder?"),
        (["run", "cp4", "--set", "cp1.epochs=1"], "built from: cp4"),
        (["run", "cp4", "--set", "weights=absent.h5"], "absent.h5: no such file"),
        (["result", "cp4"], "Run it first"),
        (["caption", ".", "a.jpg"], "no finished run"),
    ],
)
def test_mistakes_get_one_message_before_any_work(cli, cheap_encoders, tmp_path, words, message):
    (tmp_path / "empty").mkdir()
    refused = cli(*["empty" if word == "." else word for word in words])
    assert refused.exit_code == 1
    assert message in refused.stderr
    assert not cheap_encoders


def test_patches_that_do_not_fit_on_the_disk_are_streamed(cheap_encoders, monkeypatch, capsys):
    spec = FeatureSpec("DenseNet121", patches=True)
    images = [study.images[0] for study in submission_kit.open_dataset("demo").test[:3]] * 2
    known = (take_inventory(images).digests, {spec.source: pretrained.resolve(spec.source)})
    with monkeypatch.context() as patch:
        patch.setattr(feature_bank, "free_space", lambda _: 1000)
        streamed = FeatureBank(*known).read(spec, images)
    assert "computed again in every epoch" in capsys.readouterr().err
    assert section_size("features") == 0
    assert (streamed == FeatureBank(*known).read(spec, images)).all()


def test_runs_that_report_different_splits_are_ranked_on_test_or_not_at_all(cli, demo_copy):
    runs = ("run", "cp4", "constant", "--data", demo_copy)
    (demo_copy / "val.tsv").unlink()
    assert "40 images (test)" in cli(*runs).stdout.partition("Ranking")[2]
    (demo_copy / "test.tsv").write_text("demo160\ndemo161\n")
    assert "no one ranking" in cli(*runs).stdout
