import json

import pytest

from evaluator.errors import InputError
from submission_kit.definitions.catalogue import shipped
from submission_kit.definitions.graph import resolve_graph
from submission_kit.definitions.overrides import parse_overrides


@pytest.mark.parametrize("name", shipped())
def test_every_definition_shows(cli, name):
    shown = cli("show", name)
    assert shown.exit_code == 0
    assert shown.stdout.startswith(f"{name}: ")


def test_listing_holds_published_scores(cli):
    runs = {run["name"]: run for run in json.loads(cli("runs", "--json").stdout)}
    assert [row["scores"]["bleu"] for row in runs["cp22"]["published"]] == [0.51161, 0.52161, 0.448]


def test_overrides_reach_parents_and_mark_a_variant():
    overrides = parse_overrides(['members=["cp4","cp5"]', "cp1.epochs=2", "cp4.resize=nearest"])
    graph = resolve_graph("cp19", overrides)
    assert list(graph.nodes) == ["cp4", "cp5", "cp1", "cp19"]
    assert graph.nodes["cp1"].settings.epochs == 2
    assert graph.changes == ("members=cp4+cp5", "cp1.epochs=2")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a": 'method = "vote"\n[settings]\nmembers = ["b.toml"]', "b": 'extends = "a.toml"'},
            "itself",
        ),
        ({"a": 'extends = "a.toml"'}, r"a -> a"),
        ({"a": 'methd = "vote"'}, "unknown field `methd`"),
        ({"a": 'method = "magic"'}, "`method` must be one of"),
        ({"a": 'extends = "cp1"\n[settings]\nepoch = 1'}, "Did you mean epochs"),
        ({"a": 'extends = "cp1"\n[settings]\nepochs = 0'}, ">= 1 - at `epochs`"),
        ({"a": 'extends = "cp4"\n[settings]\nencoder = "VGG"'}, "Unknown encoder 'VGG'"),
    ],
)
def test_mistakes_in_a_definition(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / f"{name}.toml").write_text(content)
    with pytest.raises(InputError, match=message):
        resolve_graph(str(tmp_path / "a.toml"))
