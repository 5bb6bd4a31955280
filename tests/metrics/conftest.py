import json
from pathlib import Path

import pytest

from evaluator.metrics.base import MetricOptions
from evaluator.metrics.registry import find_metric
from submission_kit.metrics.encoder import Encoder


class Ranking:
    """Tiny random models, and what the original programs made of 32 invented pairs with them."""

    folder = Path(__file__).parents[1] / "fixtures" / "ranking"

    def __init__(self):
        pairs = self.read("captions.json")
        self.candidates = [pair["candidate"] for pair in pairs]
        self.references = [pair["reference"] for pair in pairs]

    def read(self, name):
        return json.loads((self.folder / name).read_text("utf-8"))

    def official_scores(self, year, key):
        return [pair[str(year)][key] for pair in self.read("scores.json")["pairs"]]

    def metric(self, name, **options):
        tiny = {"model": str(self.folder / ("deberta" if name == "bertscore" else name))}
        layer = {"layer": 3} if name == "bertscore" and "model" not in options else {}
        return find_metric(name, MetricOptions(**tiny | layer | options))


@pytest.fixture
def ranking(empty_cache):
    return Ranking()


@pytest.fixture
def encoded(monkeypatch):
    """Every input that has gone through an encoder."""
    seen, encode = [], Encoder.encode

    def recording(self, inputs):
        seen.extend(inputs)
        return encode(self, inputs)

    monkeypatch.setattr(Encoder, "encode", recording)
    return seen
