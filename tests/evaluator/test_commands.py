import json
import zipfile

import pytest


@pytest.fixture
def pair(write):
    return write("ours.csv", "=a,left renal cyst\n"), write("truth.tsv", "=a\tleft lung mass\n")


def test_score_for_people_and_for_programs(command, pair):
    assert "75.984" in command("score", *pair).stdout
    printed = json.loads(command("score", *pair, "--json").stdout)
    assert list(printed) == ["scores", "signature"]
    assert printed["scores"] == {"bleu": pytest.approx(0.7598356856515925)}
    assert command("score", *pair, "--per-image").stdout.startswith("id\tbleu\n'=a\t0.7598")


def test_a_late_edition_says_that_rouge_does_not_rank(command, pair):
    result = command("score", *pair, "--edition", 2023)
    assert "ROUGE-1" in result.stdout
    assert "not the ranking score" in result.stderr


def test_a_mistake_is_one_message(command, pair):
    result = command("score", "absent.tsv", pair[1])
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == "Error: absent.tsv does not exist. Check the path.\n"


def test_compare(command, pair):
    result = command("compare", *pair, "--references", pair[1], "--format", "json")
    assert [row["label"] for row in json.loads(result.stdout)["rows"]] == ["ours", "truth"]


@pytest.mark.parametrize(
    ("content", "options", "status", "message"),
    [
        ("a|cyst\n", [2022], 0, "is valid"),
        ("a|cyst\n", [2021], 0, "inferred"),
        ("a\tcyst\n", [2023], 0, "| is safer"),
        ("a|C1;C2\n", [2022], 0, "Did you mean --task concepts?"),
        ("a|left|cyst\n", [2022], 1, "Line 1: the text is silently cut"),
        ("a\tcyst\n", [2022], 1, "pipe-separated"),
        ("a.jpg|cyst\n", [2022], 1, "no file ending"),
        ("a\tcyst\n", [2019], 1, "no caption task"),
        ("ID,Caption\na,cyst\n", [2025], 0, "zip it"),
        ("ID,CUIs\na,C1;\n", [2026, "--task", "concepts"], 1, "Line 2: '' is no concept"),
    ],
)
def test_validate(command, write, content, options, status, message):
    ids = write("ids.txt", "a\n")
    result = command("validate", write("run", content), "--ids", ids, "--edition", *options)
    assert result.exit_code == status
    assert message in result.output


@pytest.mark.parametrize(
    ("members", "year", "message"),
    [
        (["run/submission.csv"], 2025, "must hold submission.csv"),
        (["submission.csv", "__MACOSX/._submission.csv"], 2026, "nothing else"),
        (["submission.csv"], 2024, "not a zip"),
    ],
)
def test_validate_looks_inside_archives(command, write, tmp_path, members, year, message):
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        for member in members:
            archive.writestr(member, "ID,Caption\na,cyst\n")
    result = command("validate", archive.filename, "--ids", write("ids", "a"), "--edition", year)
    assert result.exit_code == 1
    assert message in result.stderr
