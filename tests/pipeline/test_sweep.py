import tomllib
from pathlib import Path

import pytest

import submission_kit
from evaluator import InputError, read_captions
from submission_kit.definitions.search_space import Range, parse_space
from submission_kit.pipeline import evaluate

pytestmark = pytest.mark.usefixtures("cheap_encoders", "cli")


@pytest.fixture
def evaluated(monkeypatch):
    """The settings of each round that is worked out, with the ids fitted on and those scored."""
    rounds, scored = [], evaluate._scored

    def watched(plan, parts, held_out, work):
        rounds.append((dict(plan.options.overrides), parts.train + parts.dev, held_out))
        return scored(plan, parts, held_out, work)

    monkeypatch.setattr(evaluate, "_scored", watched)
    return rounds


def test_the_winner_is_a_definition_with_that_dev_score(cli, cheap_encoders):
    done = cli("sweep", "knn-sentences", "--try", "k=1,3,9", "--try", "sentences=1,2")
    assert "test" not in done.stdout
    assert cheap_encoders.total() == 128  # Train and dev, once for all six tries.
    winner = done.stdout.rpartition("Winner: ")[2].strip()
    best = float(done.stdout.splitlines()[1].split()[-1])
    assert 100 * submission_kit.run(winner).record.scores["dev"]["bleu"] == pytest.approx(
        best, abs=0.005
    )


def test_a_parents_setting_goes_into_the_winner():
    shared = submission_kit.Options(skip_unreachable=True)
    swept = submission_kit.sweep("cp18", {"cp4.resize": ["bilinear", "bicubic"]}, options=shared)
    record = submission_kit.run(swept.definition, skip_unreachable=True).record
    assert record.definition["cp4"].settings["resize"] == swept.tries[0].settings["cp4.resize"]
    assert list(swept.to_frame()["score"]) == [one.score for one in swept.tries]


def test_folds_keep_cases_whole_and_leave_val_and_test_alone(evaluated):
    options = submission_kit.Options(split="official")
    swept = submission_kit.sweep("cp4", {"resize": ["nearest"]}, folds=3, options=options)
    assert len(swept.tries[0].evaluation.scores) == 3
    scored = [study for *_, held_out in evaluated for study in held_out]
    assert sorted(s.id for s in scored) == [s.id for s in submission_kit.open_dataset("demo").train]
    for _, fitted, held_out in evaluated:
        assert not {study.case for study in fitted} & {study.case for study in held_out}


def test_it_outlasts_a_failing_try_and_a_kill(cli, monkeypatch, evaluated):
    scored = evaluate._scored

    def troubled(plan, *rest):
        if plan.options.overrides["k"] == 2:
            raise InputError("The loss became nan")
        if plan.options.overrides["k"] == 4:
            raise KeyboardInterrupt
        return scored(plan, *rest)

    words = ("sweep", "knn-sentences", "--try", "k=0,1,2,3,4")
    monkeypatch.setattr(evaluate, "_scored", troubled)
    assert "loss became nan" in cli(*words).stderr
    monkeypatch.setattr(evaluate, "_scored", scored)
    assert cli(*words).stdout.count("failed") == 1
    assert [settings["k"] for settings, *_ in evaluated] == [1, 3, 2, 4]


def test_a_budgeted_search_is_seeded_and_replaces_no_edited_winner(evaluated):
    first = submission_kit.sweep("knn-sentences", {"k": Range(1, 40)}, budget=4)
    assert 1 < len(evaluated) <= 4
    winner = tomllib.loads(first.definition.read_text())
    assert winner["settings"] == first.tries[0].settings
    first.definition.write_text("edited")
    evaluated.clear()
    again = submission_kit.sweep("knn-sentences", {"k": Range(1, 40)}, budget=4)
    assert (again.tries, evaluated) == (first.tries, [])
    assert first.definition.read_text() == "edited"
    assert not list(Path("out").rglob("*.tsv"))


def test_values_are_read_as_people_type_them():
    typed = ["k=1, 2", 'members=["a","b"],["c"]', "rate=1e-5..1e-2:log", "weights=../a.h5,keras"]
    assert parse_space(typed) == {
        "k": [1, 2],
        "members": [["a", "b"], ["c"]],
        "rate": Range(1e-5, 1e-2, log=True),
        "weights": ["../a.h5", "keras"],
    }


@pytest.mark.parametrize(
    ("tried", "message"),
    [("k=1..9", "--budget"), ("k=9..1", "no range"), ("kk=1,2", "no setting 'kk'"), ("k", "KEY=")],
)
def test_mistakes(cli, tried, message):
    assert message in cli("sweep", "knn-sentences", "--try", tried).stderr


def test_the_winner_keeps_its_dev_set_and_finds_its_files(evaluated):
    Path("mine.toml").write_text('extends = "cp4"')
    Path("both.toml").write_text('method = "vote"\nsplit = "image"\n[settings]\nmembers = ["cp5"]')
    options = submission_kit.Options(seed=3)
    swept = submission_kit.sweep("both.toml", {"members": [["mine.toml"]]}, options=options)
    dev = read_captions(submission_kit.run(swept.definition).folder / "dev.tsv")
    assert list(dev) == [study.id for study in evaluated[0][2]]
