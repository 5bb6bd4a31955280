import pytest

from evaluator import EDITIONS, validate
from evaluator.editions import years_in_ids


def test_recorded_verdicts_of_the_servers(golden, write):
    for row in golden("caption_files"):
        year = int(row["edition"])
        verdict = validate(write("file", row["file_text"]), row["test_ids"], year)
        # The recorded verdict is the format check's. The scoring after it crashes on a blank.
        crashes = row["case"] == "empty_caption" and year >= 2025
        assert verdict.accepted == (row["accepted"] and not crashes), row
        if verdict.accepted:
            assert verdict.read == row["captions_read"], row
            assert bool(verdict.losses) == row["captions_read"]["a1"].endswith("left"), row


@pytest.mark.parametrize("year", [2026, 2027])
@pytest.mark.parametrize(
    ("task", "row", "fault"),
    [
        ("concepts", "a, C1", "a space before or after"),
        ("concepts", "a,C1 ", "a space before or after"),
        ("concepts", "a, ", "a space before or after"),
        ("concepts", "a", "no ',' after the id"),
        ("concepts", "a,C1; C2", None),
        ("concepts", "a,", None),
        ("captions", 'a,"x, y" ', "no space outside the quotes"),
        ("captions", 'a,"x\n\ny"', "Line 3: blank"),
        ("captions", "a,x\x85", "Line 3: blank"),
        ("captions", "a,x\f", "Line 3: blank"),
        ("captions", "a, ", "a blank caption"),
        ("captions", 'a,""', "a blank caption"),
        ("captions", 'a," x, y "', None),
        ("captions", 'a,"x\ny"', None),
    ],
)
def test_strict_servers(write, year, task, row, fault):
    header = "ID,CUIs" if task == "concepts" else "ID,Caption"
    problems = validate(write("file", f"{header}\n{row}\n"), ["a"], year, task).problems
    assert fault in " ".join(problems) if fault else problems == []


@pytest.mark.parametrize(
    ("content", "accepted"),
    [
        ("id,cuis\na,C1\n", False),
        ("ID,CUIs\na,C1,C3\n", False),
        ("ID,CUIs\na,C1\n\n", False),
        ("ID,CUIs\na,C1;C1\n", False),
        ("a,C1\n", True),
        ("ID,CUIs\na\n", True),
        ("ID,CUIs\na,C1;c1\n", True),
        ("\ufeffID,concepts\na,C1\n", True),
    ],
)
def test_the_2025_reader_of_concepts(write, content, accepted):
    assert validate(write("file", content), ["a"], 2025, "concepts").accepted == accepted


def test_concepts_that_the_server_would_read_as_one_are_a_loss(write):
    verdict = validate(write("file", "a|C1,C2\n"), ["a"], 2022, "concepts")
    assert verdict.accepted
    assert "read as one" in verdict.losses[0]


def test_a_folder_asks_for_numeric_order_and_says_so(write, tmp_path):
    for number in (1, 2, 10):
        write(f"images/t_{number}.jpg", "")
    good, bad = (
        validate(write("file", f"ID,Caption\nt_1,x\nt_{a},x\nt_{b},x\n"), tmp_path / "images", 2026)
        for a, b in ((2, 10), (10, 2))
    )
    assert good.accepted
    assert "numeric order, from the names of the images" in good.notes[0]
    assert "'t_10' stands where 't_2' belongs" in bad.rejections[0]


def test_each_edition_names_its_metrics():
    assert EDITIONS[2021].metrics == ("imageclef",)
    assert {EDITIONS[year].metrics for year in (2023, 2024, 2027)} == {("bertscore", "rouge-1")}
    assert EDITIONS[2026].metrics == ("bertscore", "rouge-1", "bleurt", "alignscore")
    assert EDITIONS[2025].external_metrics == ("similarity", "umls-f1")
    assert "provisional" in EDITIONS[2027].caveats("concepts")[0]


def test_only_the_campaigns_own_ids_give_a_year():
    ids = ["ImageCLEFmedical_Caption_2027_test_2021", "ImageCLEFmedCaption_2022_valid_1"]
    assert years_in_ids([*ids, "ROCOv2_2023_test_1", "scan_2019_1"]) == {2022, 2027}
