"""Training the generator's network by likelihood, for a length that is fixed in advance."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from submission_kit.networks.models.conditioned_gru import ConditionedGRU
from submission_kit.networks.tokenizers import padded
from submission_kit.networks.training.config import History, TrainingConfig
from submission_kit.networks.training.loop import Objective, train
from submission_kit.networks.training.optimisers import cosine_adamw
from submission_kit.networks.training.step import Batch

# Each length of batch is compiled anew, so lengths are rounded up to a multiple of this.
LENGTH_STEP = 16
WARMUP_SHARE = 0.1
WEIGHT_DECAY = 0.1


def train_gru(
    network: ConditionedGRU,
    features: np.ndarray,
    captions: Sequence[list[int]],
    config: TrainingConfig,
    learning_rate: float,
    checkpoint: tuple[Path, str, str],
) -> History:
    """AdamW with a warm-up and cosine decay. `checkpoint` is the folder, name and key to use."""
    lengths = np.array([len(ids) + -len(ids) % LENGTH_STEP for ids in captions])

    def load(rows: np.ndarray, _: np.random.Generator) -> Batch:
        tokens = padded([captions[row] for row in rows], lengths[rows].max(), padding_id=0)
        return {"features": features[rows], **tokens}

    steps = config.epochs * config.steps_per_epoch
    variables = network.trainable_variables
    folder, name, key = checkpoint
    return train(
        network,
        Objective(network.cross_entropy, load, lengths),
        [cosine_adamw(variables, learning_rate, steps, WARMUP_SHARE, WEIGHT_DECAY)],
        config,
        folder=folder,
        key=key,
        name=name,
    )
