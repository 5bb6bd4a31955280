import json
import os
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from safetensors.numpy import load_file

from submission_kit.networks.conversion import load_original
from submission_kit.networks.models.gpt import GPT
from submission_kit.networks.models.m2t import M2T
from submission_kit.networks.models.r2gen import R2Gen
from submission_kit.networks.models.visualgpt import VisualGPT

FIXTURES = Path(os.environ.get("SUBMISSION_KIT_FIXTURES") or Path(__file__).parents[1] / "fixtures")
NETWORKS = {"r2gen": R2Gen, "m2": M2T, "visualgpt": VisualGPT, "gpt_neo": GPT}
SHARED = {
    "vocabulary_size": "vocab_size",
    "feature_dim": "feature_dim",
    "hidden_dim": "d_model",
    "heads": "num_heads",
}
MESHED = SHARED | {
    "layer_count": "decoder_layers",
    "max_positions": "position_rows",
    "padding_id": "pad_id",
}
CONFIG_KEYS = {
    "r2gen": SHARED
    | {
        "inner_dim": "d_ff",
        "layer_count": "num_layers",
        "memory_slots": "rm_num_slots",
        "memory_heads": "rm_num_heads",
    },
    "m2": MESHED | {"inner_dim": "d_ff", "memory_slots": "memory_slots"},
    "visualgpt": MESHED | {"inner_dim": "encoder_d_ff", "threshold": "tau"},
    "gpt_neo": {
        "vocabulary_size": "vocab_size",
        "hidden_dim": "hidden_size",
        "heads": "num_heads",
        "layer_count": "num_layers",
        "max_positions": "max_position_embeddings",
    },
}


def read_original(name):
    folder = FIXTURES / name
    config = json.loads((folder / "config.json").read_text())
    sizes = {argument: config[key] for argument, key in CONFIG_KEYS[name].items()}
    if name == "gpt_neo":
        window = {"global": None, "local": config["window_size"]}
        sizes |= {"neo": True, "windows": [window[kind] for kind in config["attention_layers"]]}
    network, weights = NETWORKS[name](**sizes), load_file(folder / "weights.safetensors")
    load_original(network, weights, folder)
    case = load_file(folder / "case.safetensors")
    return SimpleNamespace(
        folder=folder, config=config, sizes=sizes, network=network, weights=weights, case=case
    )


@pytest.fixture(scope="session")
def original():
    """Our network with a fixture's weights, and what the original computed. Do not train it."""
    return cache(read_original)
