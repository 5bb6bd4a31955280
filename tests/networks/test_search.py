"""The cached search and the sampler, against tables whose answers can be worked out plainly."""

import numpy as np
import pytest
from keras import ops

from submission_kit.networks.decoder import Decoder
from submission_kit.networks.search import BeamSearch

VOCABULARY, END, STEPS = 6, 1, 7


class Chain(Decoder):
    """Each study's features are a table of logits by position and last token."""

    def encode(self, features, training=False):
        return features

    def decode(self, tokens, context, prefix, training):
        rows = ops.one_hot(prefix.positions * VOCABULARY + tokens, STEPS * VOCABULARY)
        return ops.matmul(rows, context)


def plain_search(table, width, rule):
    logs = table - np.logaddexp.reduce(table, axis=-1, keepdims=True)
    beam, finished = [(0.0, (0,))], []
    for step in range(STEPS):
        grown = [(score, ids) for score, ids in beam if ids[-1] == END and rule == "frozen"]
        for score, ids in beam:
            if ids[-1] != END:
                row = logs[step * VOCABULARY + ids[-1]]
                grown += [(score + value, (*ids, token)) for token, value in enumerate(row)]
        grown.sort(reverse=True)
        beam = grown[:width]
        divisor = step + 1 if rule == "mean" else 1
        finished += [(s / divisor, ids) for s, ids in beam if ids[-1] == END or step == STEPS - 1]
        finished.sort(reverse=True)
        if rule == "mean":
            beam = [(score, ids) for score, ids in grown if ids[-1] != END][:width]
            if len(finished) >= width and finished[width - 1][0] >= beam[0][0] / divisor:
                break
    return (beam if rule == "frozen" else finished)[0]


@pytest.fixture(scope="module")
def tables():
    shape = (200, STEPS * VOCABULARY, VOCABULARY)
    return np.random.default_rng(0).normal(0, 1.5, shape).astype(np.float32)


@pytest.mark.parametrize("rule", ["archive", "frozen", "mean"])
def test_each_study_gets_what_a_plain_search_finds_for_it_alone(tables, rule):
    search = BeamSearch(Chain(), width=3, steps=STEPS, end_id=END, rule=rule)
    found = search(tables, np.zeros((len(tables), 1)))
    for study, table in enumerate(tables):
        score, (_, *ids) = plain_search(table.astype(float), 3, rule)
        assert found.ids[study, 0].tolist() == ids + [0] * (STEPS - len(ids))
        assert found.lengths[study, 0] == len(ids)
        assert found.scores[study, 0] == pytest.approx(score, abs=1e-4)


def test_the_rules_differ_on_these_tables(tables):
    archive, frozen, mean = (
        [plain_search(table, 3, rule)[1] for table in tables]
        for rule in ("archive", "frozen", "mean")
    )
    assert archive != frozen
    assert archive != mean
