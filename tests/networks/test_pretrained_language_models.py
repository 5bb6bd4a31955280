"""The real GPT-2 and GPT-Neo, against the outputs of the PyTorch originals."""

import json
from pathlib import Path

import numpy as np
import pytest

from submission_kit.captioners.neural.language_model import REPOSITORIES, pretrained_files
from submission_kit.captioners.neural.language_modelling import language_model
from submission_kit.networks.search import BeamSearch
from submission_kit.store.weights import UnreachableWeights, resolve

GOLDEN = json.loads((Path(__file__).parents[1] / "golden/pretrained.json").read_text())


@pytest.mark.download
@pytest.mark.parametrize("architecture", REPOSITORIES)
def test_parity_with_the_real_weights(architecture):
    golden = GOLDEN["language_models"][REPOSITORIES[architecture][0]]
    try:
        sources = pretrained_files(architecture, "declared")
        files = {name: resolve(source).path for name, source in sources.items()}
    except UnreachableWeights as reason:
        pytest.skip(str(reason))
    network, tokenizer = language_model(architecture, files)
    prompt = np.array(tokenizer.encode([golden["prompt"]]))
    assert prompt.tolist() == [golden["token_ids"]]

    following = np.asarray(network((None, prompt)))[0, -1]
    assert np.argsort(-following)[:5].tolist() == golden["top5_ids"]
    np.testing.assert_allclose(following[golden["top5_ids"]], golden["top5_logprobs"], atol=1e-3)

    options = {"steps": 10, "end_id": tokenizer.end_id, "rule": "archive"}
    beams = BeamSearch(network, width=3, keep=3, **options)(None, prompt)
    assert beams.ids[0, 0].tolist() == golden["beam3_ids"]
    assert tokenizer.decode(golden["beam3_ids"]) == golden["beam3_text"]
    np.testing.assert_allclose(beams.scores[0], golden["all_beam_sum_logprobs"], atol=1e-3)
    greedy = BeamSearch(network, width=1, eager=True, **options)(None, prompt)
    assert greedy.ids[0, 0].tolist() == golden["greedy_ids"]
