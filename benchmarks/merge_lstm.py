"""Time an epoch of `merge-lstm` beside the usual form, which has one example for each prefix.

    python -m benchmarks.merge_lstm

Both see the same 320 synthetic captions, of about 12 stems and at most 34, and take one step for
every 16 of them. The usual form is a plain Keras model under `fit`. Compiling is not counted.
"""

import keras
import numpy as np

from benchmarks.measuring import best_seconds, show_speedup
from submission_kit.networks.decoder import building
from submission_kit.networks.generation import CaptionGenerator
from submission_kit.networks.models.merge_lstm import MergeLSTM
from submission_kit.networks.tokenizers import Words
from submission_kit.networks.training.config import TrainingConfig
from submission_kit.networks.training.optimisers import adam
from submission_kit.networks.training.step import training_step

CAPTIONS, BATCH_SIZE, WORDS, LONGEST = 320, 16, 1000, 34


def kit_epoch_seconds(features: np.ndarray, captions: list[list[int]]) -> float:
    with building(0):
        network = MergeLSTM(WORDS)
    step = training_step(network.cross_entropy, [adam(network.trainable_variables, 1e-3)])
    generator = CaptionGenerator(network, Words.by_frequency([], 1), None, LONGEST + 2)
    buckets = np.array([generator.padded_length(len(caption)) for caption in captions])

    def epoch() -> None:
        for rows in TrainingConfig(CAPTIONS, 1, BATCH_SIZE, seed=0).batches(1, buckets):
            batch = generator.token_batch([captions[row] for row in rows])
            real = np.ones(len(rows), np.float32)
            float(step(batch | {"features": features[rows, None]}, real)[0])

    return best_seconds(epoch)


def usual_epoch_seconds(features: np.ndarray, captions: list[list[int]]) -> float:
    layers = keras.layers
    image, prefix = keras.Input((features.shape[1],)), keras.Input((LONGEST + 1,), dtype="int32")
    seen = layers.Dense(256, "relu")(layers.Dropout(0.5)(image))
    words = layers.Dropout(0.5)(layers.Embedding(WORDS, 200, mask_zero=True)(prefix))
    hidden = layers.Dense(256, "relu")(layers.Concatenate()([seen, layers.LSTM(256)(words)]))
    model = keras.Model([image, prefix], layers.Dense(WORDS, "softmax")(hidden))
    model.compile("adam", "sparse_categorical_crossentropy")

    examples = [(row, end) for row, ids in enumerate(captions) for end in range(1, len(ids))]
    prefixes = keras.utils.pad_sequences([captions[row][:n] for row, n in examples], LONGEST + 1)
    inputs = [features[[row for row, _ in examples]], prefixes]
    targets = np.array([captions[row][end] for row, end in examples])
    size = -(-len(examples) * BATCH_SIZE // CAPTIONS)
    return best_seconds(lambda: model.fit(inputs, targets, size, verbose=0))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    lengths = np.clip(random.gamma(3, 4, CAPTIONS), 1, LONGEST).astype(int)
    data = (
        random.random((CAPTIONS, 2048), np.float32),
        [[2, *random.integers(4, WORDS, length).tolist(), 3] for length in lengths],
    )
    show_speedup("An epoch of merge-lstm", kit_epoch_seconds(*data), usual_epoch_seconds(*data), 5)
