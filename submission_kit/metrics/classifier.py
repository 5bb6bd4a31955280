"""An encoder with a linear head on its first token, as in BLEURT, AlignScore and CheXbert."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import batched

import numpy as np

from submission_kit.metrics.architecture import dense_shapes
from submission_kit.metrics.encoder import Encoder
from submission_kit.metrics.equations import Equations, Tensor
from submission_kit.metrics.model import Model
from submission_kit.metrics.text_cache import TextCache
from submission_kit.metrics.tokenizer import Input
from submission_kit.progress import progress

INPUTS_PER_ROUND = 256


class Classifier:
    """Computes each distinct input's logits once, and keeps them on the disk.

    Attributes:
        heads: The name of each head in the checkpoint, and its number of logits.
        pooled: Whether the model's pooler comes before the heads.
    """

    def __init__(self, model: Model, heads: Mapping[str, int], *, pooled: bool) -> None:
        self.model = model
        self.heads = heads
        self.pooled = pooled

    def logits(self, inputs: Sequence[Input], activity: str) -> np.ndarray:
        """A row for each input, with the logits of all heads side by side."""
        finished: TextCache[Input] = TextCache("results", self.model.key(list(self.heads)))
        distinct = dict.fromkeys(inputs)
        logits = finished.read(distinct)
        left = [text for text in distinct if text not in logits]
        with progress(activity, len(left)) as advance:
            for portion in batched(left, INPUTS_PER_ROUND):
                encoder, head = self._network
                for batch in encoder.encode(portion):
                    starts = encoder.put(
                        {"x": np.array([[tokens[0] for tokens in batch.values()]])}
                    )
                    rows = encoder.engine.get(encoder.engine.run(Equations.head, head, **starts))[0]
                    finished.write(new := dict(zip(batch, rows, strict=True)))
                    logits |= new
                    advance(len(batch))
        return np.reshape([logits[text] for text in inputs], (-1, sum(self.heads.values())))

    @cached_property
    def _network(self) -> tuple[Encoder, dict[str, Tensor]]:
        architecture, tensors = self.model.architecture, self.model.read_tensors()
        width = architecture.hidden_size
        weights = tensors.take(dense_shapes("pooler.dense", width, width)) if self.pooled else {}
        heads = [tensors.take(dense_shapes(name, n, width)) for name, n in self.heads.items()]
        kernels, biases = zip(*(head.values() for head in heads), strict=True)
        weights |= {"head.weight": np.vstack(kernels), "head.bias": np.hstack(biases)}
        encoder = Encoder(self.model, tensors, architecture.num_hidden_layers)
        return encoder, encoder.put(weights)
