import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

from submission_kit.metrics import encoder
from submission_kit.metrics.packing import pack
from submission_kit.metrics.tokenizer import Input


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(1, 600), max_size=60), st.booleans())
def test_packing_gives_each_text_its_own_places(lengths, few_shapes):
    placed = []
    for batch in pack(lengths, 512, few_shapes):
        taken = np.zeros((batch.rows, batch.length))
        for number, slot in batch.slots.items():
            taken[slot] += 1
            placed.append((number, len(taken[slot])))
        assert taken.max() == 1
        assert batch.rows == 1 or taken.size < 2 * 512
    assert sorted(placed) == list(enumerate(lengths))


def test_a_long_text_is_attended_to_in_slices_with_the_originals_result(ranking, monkeypatch):
    monkeypatch.setattr(encoder, "MOST_LOGITS_PER_HEAD", 100_000)
    saved = load_file(ranking.folder / "deberta" / "activations.safetensors")
    text = Input(tuple(saved["long_input_ids"].ravel().tolist()))
    (batch,) = ranking.metric("bertscore").vectors.encoder.encode([text])
    np.testing.assert_allclose(batch[text], saved["long_output"].squeeze(), atol=1e-4)


def test_bfloat16_is_close_and_is_cached_apart(ranking):
    pairs = ranking.candidates[:20], ranking.references[:20]
    rough = ranking.metric("bertscore", precision="bfloat16").measure_main(*pairs)
    exact = ranking.metric("bertscore").within(ranking.references).measure_main(*pairs)
    assert exact.per_image == pytest.approx(ranking.official_scores(2026, "bert")[:20], abs=1e-5)
    assert rough.value == pytest.approx(
        ranking.metric("bertscore").measure_main(*pairs).value, abs=0.01
    )


@pytest.mark.parametrize("name", ["bertscore", "bleurt"])
def test_keras_gives_the_organisers_scores(ranking, monkeypatch, name):
    monkeypatch.setenv("SUBMISSION_KIT_ENGINE", "keras")
    scores = ranking.metric(name).measure_main(ranking.candidates, ranking.references).per_image
    expected = ranking.official_scores(2026, name.removesuffix("score"))
    assert scores == pytest.approx(expected, abs=1e-5)


def test_keras_computes_in_bfloat16(ranking, monkeypatch):
    monkeypatch.setenv("SUBMISSION_KIT_ENGINE", "keras")
    metric = ranking.metric("bertscore", precision="bfloat16").within(ranking.references)
    scores = metric.measure_main(ranking.candidates[:4], ranking.references[:4]).per_image
    assert 1e-5 < np.abs(scores - ranking.official_scores(2026, "bert")[:4]).max() < 0.02


@pytest.mark.slow
def test_keras_does_so_on_jax_too():
    pytest.importorskip("jax")
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "keras and not jax"]
    done = subprocess.run(
        command, env=os.environ | {"KERAS_BACKEND": "jax"}, capture_output=True, text=True
    )
    assert "3 passed" in done.stdout, done.stdout
