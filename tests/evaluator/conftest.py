import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from evaluator.cli.main import main

GOLDEN = Path(__file__).parents[1] / "golden"


@pytest.fixture(scope="session")
def golden():
    """The rows of a file of outputs of the real programs."""

    def rows(name):
        with (GOLDEN / f"{name}.jsonl").open(encoding="utf-8") as file:
            return [json.loads(line) for line in file]

    return rows


@pytest.fixture
def write(tmp_path):
    def write_file(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        path.write_bytes(text.encode(encoding))
        return path

    return write_file


@pytest.fixture
def command():
    return lambda *arguments: CliRunner().invoke(main, map(str, arguments), catch_exceptions=False)
