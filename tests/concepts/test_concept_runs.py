import pytest

import submission_kit
from evaluator import InputError, score
from evaluator.formats.caption_files import read_captions

FROZEN = {"fine_tune_cnn": False, "epochs": 3}


def test_the_concepts_run_writes_the_editions_file(cheap_encoders, demo_copy, cli, tmp_path):
    (demo_copy / "dataset.toml").write_text("edition = 2026")
    result = submission_kit.run("concepts-fast", demo_copy, tmp_path / "run")
    record, folder = result.record, result.folder
    upload = folder / record.upload
    rules = ("--edition", 2026, "--task", "concepts")
    assert cli("validate", upload, "--ids", folder / "test.tsv", *rules).exit_code == 0
    truth = read_captions(demo_copy / "concepts.tsv")
    references = {name: truth[name] for name in read_captions(demo_copy / "test.tsv")}
    assert score(upload, references, "concepts").main == record.scores["test"]["f1"]
    baseline = set(read_captions(folder / "controls/constant/test.tsv").values())
    assert len(baseline) == 1
    assert set(baseline.pop().split(";")) <= set(";".join(truth.values()).split(";"))
    assert cli("report", folder).exit_code == 0


def test_test_concepts_change_no_prediction(demo_copy, tmp_path):
    before = submission_kit.run("concepts", demo_copy, tmp_path / "a", trial=True)
    hidden = read_captions(demo_copy / "test.tsv")
    rows = read_captions(demo_copy / "concepts.tsv").items()
    lines = (f"{name}\t{text}\n" for name, text in rows if name not in hidden)
    (demo_copy / "concepts.tsv").write_text("".join(lines))
    after = submission_kit.run("concepts", demo_copy, tmp_path / "b", trial=True)
    assert "test" not in after.record.scores
    assert (after.folder / "test.tsv").read_text() == (before.folder / "test.tsv").read_text()


def test_a_download_without_captions_serves_the_concept_task_alone(demo_copy, tmp_path):
    concepts = read_captions(demo_copy / "concepts.tsv")
    for split in ("train", "val"):
        lines = (f"{name},{concepts[name]}\n" for name in read_captions(demo_copy / f"{split}.tsv"))
        (demo_copy / f"{split}_concepts.csv").write_text("ID,CUIs\n" + "".join(lines))
        (demo_copy / f"{split}.tsv").unlink()
    (demo_copy / "concepts.tsv").unlink()
    result = submission_kit.run("concepts", demo_copy, tmp_path / "run", trial=True)
    assert list(result.record.scores) == ["dev", "val"]
    with pytest.raises(InputError, match="has concepts but no captions"):
        submission_kit.run("cp4", demo_copy, tmp_path / "other", trial=True)


def test_a_tag_trained_run_is_refused_without_concepts(demo_copy, tmp_path):
    (demo_copy / "concepts.tsv").unlink()
    with pytest.raises(InputError, match=r"cp20 learns from concepts.*concepts\.tsv"):
        submission_kit.run("cp20", demo_copy, tmp_path / "run", trial=True)


def test_an_ensemble_takes_its_members_tagger_from_the_cache(cheap_encoders, tmp_path, capsys):
    submission_kit.run("cp15", "demo", tmp_path / "member", overrides=FROZEN)
    assert "tagger: epoch 1" in capsys.readouterr().err
    overrides = {"members": ["cp15"], "fallback": ""} | {f"cp15.{k}": v for k, v in FROZEN.items()}
    submission_kit.run("cp20", "demo", tmp_path / "vote", overrides=overrides)
    assert "tagger" not in capsys.readouterr().err
