"""The kit deletes or replaces only what it can prove that it wrote."""

import json
import shutil
from pathlib import Path

import pytest

import submission_kit
from evaluator import read_captions
from evaluator.formats.caption_files import write_captions
from submission_kit.pipeline import publish

pytestmark = pytest.mark.usefixtures("cheap_encoders")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize("mark", ["result.json", ".lock", "unfinished-notes/a", "test.tsv"])
def test_another_tools_folder_is_left_as_it_was(cli, mark, force):
    put("exp/model/weights.h5")
    put(f"exp/{mark}", '{"acc": 0.9}')
    before = contents("exp")
    for _ in range(2):
        assert cli("run", "constant", "--out", "exp", *force).exit_code == 1
    assert contents("exp") == before


def test_a_users_files_in_a_run_folder_outlast_force(cli):
    cli("run", "cp4", "--out", "run")
    cli("submission", "run", "--edition", 2021)
    mine = ["run/notes.txt", "run/model/cp4/mine.h5", "run/details/mine.json", "run/submission.zip"]
    for path in mine:
        put(path)
    assert cli("run", "constant", "--out", "run", "--force").exit_code == 0
    assert [Path(path).read_text() for path in mine] == ["mine"] * 4
    assert not Path("run/model/cp4/vectors.npy").exists()
    assert not Path("run/submission.txt").exists()


def test_a_record_cannot_name_files_outside_its_folder(cli):
    cli("run", "constant", "--out", "run")
    put("precious.txt")
    record = json.loads(Path("run/result.json").read_text())
    record["files"]["../precious.txt"] = [4, "0"]
    put("run/result.json", json.dumps(record))
    cli("run", "constant", "--out", "run", "--force")
    assert Path("precious.txt").exists()


@pytest.mark.parametrize("out", [[], ["--out", "all"]])
def test_variants_with_long_names_get_folders_of_their_own(cli, out):
    settings = ["encoder=DenseNet201", "k=3", "merge=sentences", "resize=bicubic", "sentences=1"]
    words = [word for setting in settings for word in ("--set", setting)]
    assert cli("run", "cp4", *words, "--seed", 1, "--seed", 2, "--force", *out).exit_code == 0
    seeds = [json.loads(path.read_text())["seed"] for path in Path().rglob("result.json")]
    assert sorted(seeds) == [1, 2]


def test_force_spares_the_result_of_another_data_set_of_that_name(cli, demo_copy):
    other = shutil.copytree(demo_copy, "other/scans")
    write_captions(f"{other}/val.tsv", dict.fromkeys(read_captions(f"{other}/val.tsv"), "new"))
    cli("run", "constant", "--data", demo_copy)
    cli("run", "constant", "--data", other, "--force")
    assert [cli("result", "constant", "--data", d).exit_code for d in (demo_copy, other)] == [0, 0]


def test_a_data_sets_name_is_no_path(cli, demo_copy, tmp_path):
    put(demo_copy / "dataset.toml", 'name = "../../x"')
    Path("a/b").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("a/b")
        cli("run", "constant", "--data", demo_copy)
    assert all(path.is_relative_to(tmp_path / "a/b/out") for path in tmp_path.rglob("result.json"))


@pytest.mark.parametrize("moves_before_the_kill", [0, 1, 5, 12])
def test_a_kill_during_the_last_move_leaves_a_whole_result(cli, moves_before_the_kill):
    cli("run", "constant", "--out", "run")
    link, moves = publish._link, iter(range(moves_before_the_kill))

    def killed_link(source, target):
        if next(moves, None) is None:
            raise KeyboardInterrupt
        link(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(publish, "_link", killed_link)
        assert cli("run", "cp4", "--out", "run", "--force").exit_code == 1
    survivor = submission_kit.read_result("run")
    assert (survivor.record.run, survivor.damaged(thorough=True)) == ("cp4", [])
    cli("run", "cp4", "--out", "run")
    assert submission_kit.read_result("run").folder == Path("run")
    assert not list(Path("run").glob("unfinished*"))


def test_a_run_folder_holds_no_absolute_path(cli, demo_copy, tmp_path):
    cli("run", "cp18", "--skip-unreachable", "--data", demo_copy, "--out", "run")
    assert [path for path, held in contents("run").items() if bytes(tmp_path) in held] == []


def test_two_definitions_of_one_name_are_refused(cli):
    put("a/my.toml", 'extends = "constant"')
    put("b/my.toml", 'extends = "cp4"')
    assert "both called my" in cli("run", "a/my.toml", "b/my.toml").stderr


def test_added_scores_outlast_packaging_and_mending(cli):
    first = submission_kit.run("constant", out="run")
    submission_kit.rescore("run", "rouge-1")
    put("run/scores/mine-202601151230.csv")
    submission_kit.submission(first, 2026)
    Path("run/submission.zip").unlink()
    assert "rouge_1" in submission_kit.run("constant", out="run").record.scores["val"]
    assert Path("run/scores/mine-202601151230.csv").exists()
