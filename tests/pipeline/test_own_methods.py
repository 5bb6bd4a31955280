"""Users' own methods, and the keys that decide what is worked out again."""

import pickle
import shutil
from pathlib import Path

import pytest
from PIL import Image

import submission_kit
from evaluator import InputError, read_captions
from submission_kit.captioners.constant import Constant
from submission_kit.definitions.graph import resolve_graph

pytestmark = pytest.mark.usefixtures("cheap_encoders", "methods")

METHODS = """
from pathlib import Path

from submission_kit.captioners.base import Captioner, Prediction, Settings
from submission_kit.store.weights import LocalFile

Path("imported").touch()


class EchoSettings(Settings, frozen=True):
    word: str = "alpha"
    copies: int = 1
    prediction_only = ("copies",)


class Echo(Captioner):
    settings_type = EchoSettings
    cached = True

    def fit(self, data):
        with open("fits", "a") as log:
            log.write("x")
        self.save("word", self.settings.word + "")

    def predict(self, studies, *, final):
        return [Prediction(self.load("word", str) * self.settings.copies)] * len(studies)


class ChildSettings(Settings, frozen=True):
    def parents(self):
        return ("echo.toml",)


class Child(Captioner):
    settings_type = ChildSettings
    cached = True

    def fit(self, data):
        self.save("text", self.parents["echo.toml"].predict([()], final=False)[0].text)

    def predict(self, studies, *, final):
        return [Prediction(self.load("text", str))] * len(studies)


class ReaderSettings(Settings, frozen=True):
    weights: str

    def sources(self):
        return (LocalFile(Path(self.weights)),)


class Reader(Captioner):
    settings_type = ReaderSettings

    def fit(self, data):
        pass

    def predict(self, studies, *, final):
        (source,) = self.settings.sources()
        return [Prediction(self.context.weights[source].path.read_text())] * len(studies)
"""


@pytest.fixture
def methods(cli):
    Path("mine").mkdir()
    Path("mine/methods.py").write_text(METHODS)
    Path("mine/words.txt").write_text("from the file")
    for name in ("Echo", "Child", "Reader"):
        settings = '[settings]\nweights = "words.txt"' if name == "Reader" else ""
        Path(f"mine/{name.lower()}.toml").write_text(f'method = "methods.py:{name}"\n{settings}')


@pytest.fixture
def image():
    return submission_kit.open_dataset("demo").test[0].images[0]


def said(result):
    return read_captions(result.folder / "test.tsv")["demo160"]


def test_a_stored_method_runs_only_with_trust(cli, image):
    cli("run", "mine/echo.toml", "--out", "first")
    shutil.rmtree("mine")
    shutil.move("first", "moved")
    Path("imported").unlink()
    assert "--trust-code" in cli("caption", "moved", image).stderr
    for command in ("result", "submission", "compare", "report"):
        assert cli(command, "moved").exit_code == 0
    assert not Path("imported").exists()
    assert cli("caption", "moved", image, "--trust-code").stdout == "demo160\talpha\n"


def test_an_importable_method(monkeypatch, image):
    shutil.copy("mine/methods.py", "mine/importable_methods.py")
    monkeypatch.syspath_prepend("mine")
    Path("other.toml").write_text('method = "importable_methods:Echo"')
    result = submission_kit.run("other.toml")
    with pytest.raises(InputError, match="trust-code"):
        submission_kit.caption(result.folder, image)
    assert submission_kit.caption(result.folder, image, trust_code=True)[0].text == "alpha"


def test_an_edit_never_gives_the_old_model():
    first = submission_kit.run("mine/echo.toml")
    Path("mine/methods.py").write_text(METHODS.replace('+ ""', '+ "!"'))
    forced = submission_kit.run("mine/echo.toml", force=True)
    assert (forced.folder, said(forced)) == (first.folder, "alpha!")
    Path("mine/methods.py").write_text(METHODS.replace('+ ""', '+ "?"'))
    assert said(submission_kit.run("mine/echo.toml")) == "alpha?"
    assert said(forced) == "alpha!"


def test_force_passes_the_model_cache_and_a_version_does_too(monkeypatch):
    submission_kit.run("constant")
    monkeypatch.setattr(Constant, "fit", lambda self, data: self.save("caption", "forced"))
    assert said(submission_kit.run("constant", force=True)) == "forced"
    monkeypatch.setattr(Constant, "fit", lambda self, data: self.save("caption", "newer"))
    monkeypatch.setattr(Constant, "version", 2)
    assert said(submission_kit.run("constant")) == "newer"


def test_a_cached_method_follows_its_parents():
    assert said(submission_kit.run("mine/child.toml")) == "alpha"
    assert said(submission_kit.run("mine/child.toml", overrides={"echo.word": "beta"})) == "beta"
    assert said(submission_kit.run("mine/child.toml", overrides={"echo.copies": 2})) == "alphaalpha"


def test_a_decoding_setting_or_a_reported_metric_refits_nothing():
    submission_kit.run("mine/echo.toml")
    assert said(submission_kit.run("mine/echo.toml", overrides={"copies": 2})) == "alphaalpha"
    scored = submission_kit.run("mine/echo.toml", metric="rouge-1").record
    assert scored.scores["val"].keys() == {"bleu", "rouge_1"}
    assert Path("fits").read_text() == "x"


def test_caption_finds_the_files_that_a_method_reads(image, monkeypatch):
    folder = submission_kit.run("mine/reader.toml").folder.absolute()
    monkeypatch.chdir("out")
    assert submission_kit.caption(folder, [image], trust_code=True)[0].text == "from the file"


def test_a_users_method_reaches_a_clusters_node():
    node = resolve_graph("mine/echo.toml", {"word": "beta"}).root
    assert b"EchoSettings" not in pickle.dumps(node)
    assert pickle.loads(pickle.dumps(node)) == node


def test_caption_takes_a_lone_path_and_images_in_memory(image):
    folder = submission_kit.run("cp4").folder
    by_path = submission_kit.caption(folder, str(image))
    assert submission_kit.caption(folder, [Image.open(image)]) == by_path
    assert by_path[0].text == read_captions(folder / "test.tsv")["demo160"]


def test_a_vote_over_concept_runs_is_a_concept_run(cli):
    Path("both.toml").write_text(
        'method = "vote"\n[settings]\nmembers = ["concepts", "concepts-knn"]'
    )
    record = submission_kit.run("both.toml").record
    assert (record.task, record.main_score) == ("concepts", "f1")
    assert record.scores["val"]["f1"] > record.controls["val"].constant["f1"]
    mixed = cli("run", "both.toml", "--set", 'members=["cp4","concepts"]')
    assert "needs captions from concepts" in mixed.stderr


def test_an_edit_during_a_run_is_not_taken_for_the_code_that_ran():
    editing = METHODS.replace(
        'log.write("x")', 'Path(__file__).write_text(Path("edit").read_text())'
    )
    Path("edit").write_text(METHODS.replace('+ ""', '+ "!"'))
    Path("mine/methods.py").write_text(editing)
    first = submission_kit.run("mine/echo.toml")
    assert first.files.code("echo").read_text() == editing
    assert [said(first), said(submission_kit.run("mine/echo.toml"))] == ["alpha", "alpha!"]


def test_an_imported_method_follows_its_edits(monkeypatch, image):
    Path("mine/edited_methods.py").write_text(METHODS)
    monkeypatch.syspath_prepend("mine")
    Path("other.toml").write_text('method = "edited_methods:Echo"')
    first = submission_kit.run("other.toml")
    Path("mine/edited_methods.py").write_text(METHODS.replace('+ ""', '+ "!"'))
    with pytest.raises(InputError, match="has changed since"):
        submission_kit.caption(first.folder, image, trust_code=True)
    assert said(submission_kit.run("other.toml", force=True)) == "alpha!"


@pytest.mark.parametrize("force", [False, True])
def test_a_kill_after_fitting_fits_nothing_again(force, monkeypatch):
    def killed(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("submission_kit.pipeline.model_cache.remove_leftovers", killed)
        submission_kit.run("mine/echo.toml", force=force)
    result = submission_kit.run("mine/echo.toml", force=force)
    assert (said(result), Path("fits").read_text()) == ("alpha", "x")
    assert not list(result.folder.glob(".fitted*"))
