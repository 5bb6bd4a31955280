"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
import types
from glob import glob
from pathlib import Path

import pytest

import submission_kit
from benchmarks import pages
from evaluator.formats.caption_files import write_captions
from submission_kit.captioners import METHODS
from submission_kit.cli import main
from tests.datasets.downloads import lay_out_as_download

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]
# The examples on this page train a network for real.
TRAINING_PAGES = ("entering.md",)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.S | re.M
    )


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    split = (shlex.split(line, comments=True) for line in lines if "submission-kit" in line)
    return [words[1:] for words in split if words[0] == "submission-kit"]


@pytest.fixture
def workspace(cli, cheap_encoders, demo_copy, tmp_path):
    """A folder that has the files which the manual's examples name."""
    (tmp_path / "data").mkdir()
    for name in ("imageclef-2018", "imageclef-2021", "medpix", "roco"):
        (tmp_path / "data" / name).symlink_to(demo_copy)
    lay_out_as_download(demo_copy, "data/imageclef-2026", 2026)
    shutil.copytree(submission_kit.open_dataset("demo-two-view").root, "data/iu_xray")
    shutil.copy("data/iu_xray/annotation.json", tmp_path)
    Path("test_images").mkdir()
    for name in ("frontal.png", "scan.jpg", "test_images/a.jpg"):
        shutil.copy(demo_copy / "images/demo000.jpg", name)
    for name in ("predictions.tsv", "ours.tsv", "theirs.csv"):
        write_captions(name, {"a": "left renal cyst"})
    for name in ("references.tsv", "test.tsv"):
        write_captions(name, {"a": "left lung mass"})
    reports = submission_kit.open_dataset("data/iu_xray").test
    write_captions("reports.csv", {study.id: "No abnormality." for study in reports})
    Path("model_iu_xray.pth").touch()
    Path("my-run.toml").write_text(blocks("running.md", "toml")[0])
    Path("mine.py").write_text(blocks("architecture.md", "python")[0])
    Path("shortest.toml").write_text(blocks("architecture.md", "toml")[0])
    for folder, run in {"out/demo/cp4": "cp4", "out/demo/cp19": "cp5", "other/cp4": "cp9"}.items():
        submission_kit.run(run, "demo", folder)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands(cli, workspace, page):
    for words in commands(page):
        if "--cluster" in words:  # `tests/scale` starts one.
            del words[words.index("--cluster") :]
        if words[0] == "run":
            # Hours become seconds, in the folder that the real run would have.
            data = Path(words[words.index("--data") + 1]).name if "--data" in words else "demo"
            out = ["--out", f"out/{data}/{Path(words[1]).stem}", "--force"]
            words += ["--trial", *([] if "--seed" in words else out)]
        done = cli(*words)
        assert done.exit_code == 0, (words, done.stderr)
        assert done.stdout, words


def outline(text):
    """Lines without their figures and marks, as the manual's data are not the tests'."""
    text = re.sub(r"(?<=\d)\*|(?<=\d\)) [a-z,]+\b(?= |$)", "", text, flags=re.M)
    return [" ".join(re.sub(r"\d[\d.,]*", "0", line).split()) for line in text.splitlines()]


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in TRAINING_PAGES))
        for page in PAGES
        if blocks(page, "console")
    ],
)
def test_what_the_manual_shows_is_printed(cli, workspace, page):
    for session in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.M)[1:]:
        command, _, shown = session.partition("\n")
        words = shlex.split(command)[1:]
        done = cli(*[name for word in words for name in sorted(glob(word)) or [word]])  # noqa: PTH207
        assert done.exit_code == 0, (command, done.stderr)
        printed = iter(outline(done.output))
        for line in filter(None, outline(shown)):
            assert line == "..." or line in printed, (command, line, done.output)


@pytest.mark.parametrize("example", blocks("python.md", "python"), ids=lambda _: "")
def test_python_examples(workspace, example, capsys):
    exec(example, {})
    assert capsys.readouterr().out


def test_the_printed_score_is_the_real_one(cli, workspace):
    command, output = blocks("metrics.md", "console")[0].split("\n", 1)
    assert cli(*command.split()[2:]).stdout == output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_an_example(cli, name):
    assert f"submission-kit {name}" in cli(name, "--help").stdout.partition("Example")[2]


def test_the_page_of_runs_is_current(cli):
    fix = "Write it again: submission-kit runs --markdown > docs/runs.md"
    assert (ROOT / "docs/runs.md").read_text() == cli("runs", "--markdown").stdout, fix


def test_a_method_added_to_the_kit(tmp_path, monkeypatch):
    module = types.ModuleType("submission_kit.captioners.shortest")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(blocks("architecture.md", "python")[0], vars(module))
    monkeypatch.setitem(METHODS, "shortest", "shortest:Shortest")
    (tmp_path / "shortest.toml").write_text('method = "shortest"')
    record = submission_kit.run(tmp_path / "shortest.toml", out=tmp_path / "run").record
    assert record.outputs["test"].distinct == 1


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_measured_figures_are_the_stored_ones(page):
    assert page.read_text() == pages.filled(page.read_text()), "Run: python -m benchmarks.pages"
