import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.metrics.cider import cider_d
from evaluator.text.preprocessing import r2gen_text, r2gen_vocabulary
from submission_kit.captioners.neural.language_modelling import pack
from submission_kit.networks.tokenizers import BytePairs, Words, text_of
from submission_kit.networks.training.reward import CiderReward


def test_parity_of_r2gens_ids(original):
    golden = json.loads((original("r2gen").folder / "tokenizer_cases.json").read_text())
    texts = [case["text"] for case in golden["cases"]]
    words = Words.in_r2gen_order(r2gen_vocabulary(texts, golden["threshold"]))
    assert words.ids == {"<end>": 0, **golden["vocabulary"]}
    for case, ids in zip(golden["cases"], words.encode(list(map(r2gen_text, texts))), strict=True):
        assert [0, *ids, 0] == case["ids"]
        assert text_of(words, np.array(case["ids"][1:])) == case["decoded"]


def test_m2t_orders_words_by_count_and_then_by_spelling():
    words = Words.by_frequency(["c b a rare", "c b a c"], minimum_count=2)
    assert words.tokens == ["<unk>", "<pad>", "<start>", "<end>", "c", "a", "b"]
    assert words.encode(["a rare"]) == [[5, 0]]


def test_an_unknown_word_is_never_guessed_right():
    words = Words.by_frequency(["a b"], 1)
    assert words.words_right([4, 0, 5, 3], [4, 0, 4, 3]) == [True, False, False]


def test_a_word_needs_all_of_its_pieces():
    tokens = ["<end>", "Ġpneumo", "thorax", "Ġno"]
    pieces = BytePairs(tokens=tokens, merges=[], start_id=0, end_id=0, padding_id=0)
    assert pieces.words_right([3, 1, 2, 1, 2, 0], [3, 1, 3, 1, 2, 3]) == [True, False, True]


@pytest.mark.parametrize(
    ("packing", "tokens", "lengths"),
    [
        ("padded", [[0, 1, 2, 3, 0], [0, 4, 5, 0, 0]], [5, 4]),
        ("merged", [[0, 1, 2, 3, 0], [4, 5, 0, 0, 0]], [5, 3]),
    ],
)
def test_the_two_ways_of_packing(packing, tokens, lengths):
    blocks = pack([[1, 2, 3], [4, 5]], 0, 5, packing)
    assert blocks["tokens"].tolist() == tokens
    assert blocks["mask"].sum(axis=1).tolist() == lengths


def test_a_beams_advantage_is_its_cider_over_the_training_set_less_its_studys_mean():
    references = ["the lungs are clear", "the heart is large", "no effusion is seen"]
    reward = cider_d(references, references).per_image[1]
    found = CiderReward(references).advantages([["the heart is large", "nothing alike"]], [1])
    np.testing.assert_allclose(found, [[reward / 2, -reward / 2]], 1e-6)


TEXTS = st.lists(st.sampled_from("abcd"), max_size=9).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(TEXTS, TEXTS.filter(bool)), min_size=1, max_size=5))
def test_the_reward_is_the_evaluators_cider(pairs):
    texts, references = zip(*pairs, strict=True)
    rewards = list(map(CiderReward(references), texts, range(len(texts)), strict=True))
    np.testing.assert_allclose(rewards, cider_d(texts, references).per_image, atol=1e-12)
