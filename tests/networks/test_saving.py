import numpy as np
import pytest

from evaluator.errors import InputError
from submission_kit.networks.saving import load_network, save_network
from submission_kit.networks.tokenizers import Words


@pytest.mark.parametrize("name", ["r2gen", "m2", "visualgpt", "gpt_neo"])
def test_a_network_comes_back_with_its_vocabulary(original, tmp_path, name):
    fixture, words = original(name), Words.by_frequency(["clear lungs"], 1)
    save_network(fixture.network, words, tmp_path / "network.keras")
    network, tokenizer = load_network(tmp_path / "network.keras")
    inputs = (fixture.case.get("features"), fixture.case["tokens"][:, :-1])
    np.testing.assert_array_equal(network(inputs), fixture.network(inputs))
    assert tokenizer == words
    with pytest.raises(InputError, match="Unknown precision 'half'"):
        load_network(tmp_path / "network.keras", "half")


def test_another_file_is_refused(tmp_path):
    (tmp_path / "network.keras").write_text("not a network")
    with pytest.raises(InputError, match="not a network that the kit saved"):
        load_network(tmp_path / "network.keras")
