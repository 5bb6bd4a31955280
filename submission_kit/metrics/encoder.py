"""A pretrained text encoder: token ids in, a vector for each token out."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from submission_kit.metrics.architecture import Tensors
from submission_kit.metrics.engines import start_engine
from submission_kit.metrics.equations import Equations, Tensor
from submission_kit.metrics.model import Model
from submission_kit.metrics.packing import Batch, pack
from submission_kit.metrics.tokenizer import Input

MASKED = np.float32(-1e9)
# A row whose square is larger than this is attended to in slices, which bounds the memory.
MOST_LOGITS_PER_HEAD = 2**21


class Encoder:
    """The embeddings and the first `blocks` blocks of a model."""

    def __init__(self, model: Model, tensors: Tensors, blocks: int) -> None:
        self.architecture = architecture = model.architecture
        self.engine = start_engine(architecture, model.precision)
        self.tables = tensors.take(architecture.table_shapes())
        self.input_weights = self.put(tensors.take(architecture.input_shapes()))
        self.blocks = [
            self.put(tensors.take(architecture.block_shapes(), f"encoder.layer.{number}."))
            for number in range(blocks)
        ]

    def put(self, arrays: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
        return {name: self.engine.put(array) for name, array in arrays.items()}

    def encode(self, inputs: Sequence[Input]) -> Iterator[dict[Input, np.ndarray]]:
        """For each batch, its inputs with their vectors, which are views of one large array."""
        lengths = [len(text.ids) for text in inputs]
        for batch in pack(lengths, self.engine.batch_tokens, self.engine.few_shapes):
            vectors = self._encode(batch, inputs)
            yield {inputs[number]: vectors[slot] for number, slot in batch.slots.items()}

    def _encode(self, batch: Batch, inputs: Sequence[Input]) -> np.ndarray:
        engine = self.engine
        width = self.architecture.embedding_size or self.architecture.hidden_size
        embeddings = np.zeros((batch.rows, batch.length, width), np.float32)
        owners = np.full((batch.rows, batch.length), -1)
        for number, slot in batch.slots.items():
            embeddings[slot], owners[slot] = self._look_up(inputs[number]), number

        slice_count = -(-(batch.length**2) // MOST_LOGITS_PER_HEAD)
        slices = np.array_split(np.arange(batch.length), slice_count)
        layouts = [self.put(self._layout(owners, places)) for places in slices]
        x = engine.run(Equations.embed, self.input_weights, x=engine.put(embeddings))
        for weights in self.blocks:
            parts = [engine.run(Equations.block, weights, x=x, **layout) for layout in layouts]
            x = engine.put(np.hstack(list(map(engine.get, parts)))) if parts[1:] else parts[0]
        return engine.get(x)

    def _look_up(self, text: Input) -> np.ndarray:
        """The sum of each token's word, position and type embeddings."""
        ids = np.array(text.ids)
        positions = np.arange(len(ids))
        types = (positions >= (text.second_segment or len(ids))).astype(int)
        if self.architecture.model_type == "roberta":
            # It counts on from the id of its padding token, and skips that token.
            padding = self.architecture.pad_token_id
            positions = np.cumsum(ids != padding) * (ids != padding) + padding
        rows = {"word": ids, "token_type": types, "position": positions}
        tables = {kind: self.tables.get(f"embeddings.{kind}_embeddings.weight") for kind in rows}
        found = [table[rows[kind]] for kind, table in tables.items() if table is not None]
        return np.array(found, np.float32).sum(axis=0)

    def _layout(self, owners: np.ndarray, places: np.ndarray) -> dict[str, np.ndarray]:
        """What a block must know besides the tokens. Each token attends only to its own text."""
        is_own = owners[:, None, places, None] == owners[:, None, None, :]
        layout = {"places": places, "mask": np.where(is_own, np.float32(0), MASKED)}
        if not self.architecture.is_deberta:
            return layout
        farthest, keys = self.architecture.farthest_offset, np.arange(owners.shape[1])
        rows = np.clip(places[:, None] - keys, -farthest, farthest - 1) + farthest
        offsets = self.tables["encoder.rel_embeddings.weight"][rows.min() : rows.max() + 1]
        rows -= rows.min()
        return layout | {
            "offsets": offsets[None],
            "by_query": np.arange(len(places))[:, None] * len(offsets) + rows,
            "by_key": keys * len(offsets) + rows,
        }
