import json
import shutil
import subprocess
import sys

import pytest

from evaluator.metrics.base import MetricOptions, MetricUnavailable
from evaluator.metrics.registry import find_metric
from submission_kit.metrics import base

NAMES = ["bertscore", "bleurt", "alignscore", "chexbert"]


@pytest.fixture
def deberta(ranking, tmp_path):
    return shutil.copytree(ranking.folder / "deberta", tmp_path / "my-model")


def test_naming_a_metric_imports_no_engine_and_scoring_on_a_cpu_no_keras(ranking):
    script = f"""
import sys
from evaluator.metrics.base import MetricOptions
from evaluator.metrics.registry import find_metric
print([find_metric(name).signature for name in {NAMES}])
assert not {{"openvino", "tokenizers", "huggingface_hub", "filelock", "rich"}} & set(sys.modules)
find_metric("bleurt", MetricOptions(model=sys.argv[1])).measure(["a"], ["b"])
assert not {{"keras", "tensorflow"}} & set(sys.modules)
"""
    command = [sys.executable, "-c", script, ranking.folder / "bleurt"]
    printed = subprocess.check_output(command, text=True)
    assert "model:microsoft/deberta-xlarge-mnli|precision:float32|layer:40|idf:yes" in printed


@pytest.mark.parametrize("name", NAMES)
def test_nothing_stands_in_for_missing_weights(name, monkeypatch, empty_cache):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    metric = find_metric(name)
    with pytest.raises(MetricUnavailable, match=f"{metric.official.repository}.*--model {name}="):
        metric.measure(["a"], ["b"])


def test_a_light_install_says_what_to_add(monkeypatch):
    monkeypatch.setattr(base, "find_spec", lambda name: None if name == "openvino" else name)
    with pytest.raises(MetricUnavailable, match=r"lacks openvino.*pip install"):
        find_metric("bertscore").measure(["a"], ["b"])


def test_a_stand_in_shows_by_name_and_content_but_not_by_place(ranking, deberta, tmp_path):
    metric = ranking.metric("bertscore", model=str(deberta))
    assert metric.titles["bertscore_recall"] == "BERTScore R (my-model)"
    assert "model:my-model#" in metric.signature
    moved = shutil.copytree(deberta, tmp_path / "elsewhere" / "my-model")
    assert ranking.metric("bertscore", model=str(moved)).signature == metric.signature
    (moved / "config.json").write_text((deberta / "config.json").read_text().replace("1e-07", "1"))
    assert ranking.metric("bertscore", model=str(moved)).signature != metric.signature


def test_the_official_name_is_no_stand_in():
    named = find_metric("bertscore", MetricOptions(model="microsoft/deberta-xlarge-mnli", layer=40))
    assert named.titles["bertscore"] == "BERTScore"


def test_files_in_the_official_models_place_show_in_the_signature(ranking, monkeypatch, tmp_path):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    shutil.copytree(ranking.folder / "bleurt", tmp_path / "models/lucadiliello/BLEURT-20-D12")
    assert "BLEURT-20-D12#" in find_metric("bleurt").signature


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "deberta-v2"}, "cannot run"),
        ({"hidden_act": "relu"}, "cannot run"),
        ({"pos_att_type": ["c2p"]}, "c2p and p2c"),
        ({"model_type": "bleurt"}, "is a bleurt model"),
        ({"intermediate_size": 64}, "has no tensor encoder.layer.0.intermediate"),
        ({"num_hidden_layers": 2}, "--layer cannot be 3"),
        ({"vocab_size": 5}, "more tokens than the model"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(ranking, deberta, change, message):
    config = ranking.read("deberta/config.json") | change
    (deberta / "config.json").write_text(json.dumps(config))
    with pytest.raises(MetricUnavailable, match=message):
        ranking.metric("bertscore", model=str(deberta), layer=3).measure(["a"], ["b"])


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "vocab.json"])
def test_a_file_that_was_cut_short_is_refused(ranking, deberta, name):
    (deberta / name).write_bytes((deberta / name).read_bytes()[:-50])
    with pytest.raises(MetricUnavailable, match="my-model"):
        ranking.metric("bertscore", model=str(deberta)).measure(["a"], ["b"])


def test_a_sample_grows_with_the_time_and_shrinks_with_the_depth(ranking):
    references = ["a chest radiograph"] * 1000
    deep, shallow = (ranking.metric("bertscore", layer=layer) for layer in (4, 2))
    count = deep.affordable(references, 0.001)
    assert 0 < count < shallow.affordable(references, 0.001) == deep.affordable(references, 0.002)
    assert deep.affordable(references, 60) == 1000
