"""The manual's examples run, and its links lead somewhere."""

import re
import sys
import types
from pathlib import Path

import pytest

import submission_kit
from submission_kit.captioners import METHODS
from submission_kit.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), ROOT / "data/README.md", *ROOT.glob("docs/*.md")]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_an_example(cli, name):
    assert f"submission-kit {name}" in cli(name, "--help").stdout.partition("Example")[2]


def test_python_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(block("running.md", "python"), {})
    assert capsys.readouterr().out.startswith("cp4 (resize=bicubic; trial)")


def test_own_definition(cli):
    Path("my-run.toml").write_text(block("running.md", "toml"))
    assert cli("run", "my-run.toml", "--trial").stdout.startswith("my-run (trial)")


def test_adding_a_method(tmp_path, monkeypatch):
    module = types.ModuleType("submission_kit.captioners.shortest")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(block("architecture.md", "python"), vars(module))
    monkeypatch.setitem(METHODS, "shortest", "shortest:Shortest")
    (tmp_path / "shortest.toml").write_text('method = "shortest"')
    record = submission_kit.run(tmp_path / "shortest.toml", out=tmp_path / "run").record
    assert record.outputs["test"].distinct == 1
