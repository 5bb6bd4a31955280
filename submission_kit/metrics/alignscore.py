"""AlignScore (Zha et al. 2023): how far a reference supports each sentence of a candidate.

The score is the mean, over the candidate's sentences, of the highest probability of entailment
that any chunk of the reference gives. The original calls this mode `nli_sp`.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import batched, product
from typing import ClassVar

import numpy as np

from evaluator.errors import InputError
from evaluator.metrics.measure import Measure, mean_of
from submission_kit.metrics import punkt
from submission_kit.metrics.base import ModelMetric
from submission_kit.metrics.classifier import Classifier
from submission_kit.metrics.model_files import OfficialModel
from submission_kit.metrics.tokenizer import Ids, Input, share_room

WORDS_PER_CHUNK = 350
# In the original, one overlong sentence changes how its whole batch is cut.
ORIGINAL_BATCH_SIZE = 32
# Each chunk meets each sentence, so the work grows with the product of the two lengths.
MOST_INPUTS_PER_PAIR = 1000


class AlignScore(ModelMetric):
    name = "alignscore"
    official = OfficialModel("yzha/AlignScore", "AlignScore-base.ckpt", "FacebookAI/roberta-base")
    model_types = ("roberta",)
    plain_titles: ClassVar = {"alignscore": "AlignScore"}
    _blanks = 0

    @cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.model, {"tri_layer": 3}, pooled=True)

    @cached_property
    def sentences(self) -> Callable[[str], list[str]]:
        return punkt.sentence_splitter()

    def notes(self) -> Sequence[str]:
        blanks = (
            f"AlignScore gave 0 for {self._blanks:,} blank caption(s), on which the organisers' "
            "program would stop. A full stop is safe."
        )
        return [*super().notes(), *([blanks] if self._blanks else [])]

    def chunks(self, reference: str) -> list[str]:
        """Runs of equally many sentences, of about 350 words."""
        sentences = self.sentences(reference) or [""]
        size = max(1, len(sentences) // (len(reference.split()) // WORDS_PER_CHUNK + 1))
        return [" ".join(chunk) for chunk in batched(sentences, size)]

    def inputs(self, candidate: str, reference: str) -> list[list[Input]]:
        """<s> chunk </s></s> sentence </s>, with a row for each chunk."""
        tokenizer, room = self.model.tokenizer, self.model.longest_input - 4
        chunks, sentences = tokenizer(self.chunks(reference)), tokenizer(self.sentences(candidate))
        if len(chunks) * len(sentences) > MOST_INPUTS_PER_PAIR:
            raise InputError(
                f"the text that starts with {candidate[:40]!r} has {len(sentences):,} sentences "
                f"for {len(chunks):,} chunks of its reference, and the limit is "
                f"{MOST_INPUTS_PER_PAIR:,} combinations. Shorten it."
            )
        pairs, start, end = list(product(chunks, sentences)), tokenizer.start, tokenizer.end
        inputs = [
            Input((start, *chunk, end, end, *sentence, end))
            for first in range(0, len(pairs), ORIGINAL_BATCH_SIZE)
            for chunk, sentence in _cut(pairs[first : first + ORIGINAL_BATCH_SIZE], room)
        ]
        return [inputs[n * len(sentences) : (n + 1) * len(sentences)] for n in range(len(chunks))]

    def _measure(self, candidates: Sequence[str], references: Sequence[str]) -> dict[str, Measure]:
        from scipy.special import softmax

        pairs = list(zip(candidates, references, strict=True))
        tables = {pair: self.inputs(*pair) for pair in dict.fromkeys(pairs) if pair[0].strip()}
        inputs = [text for table in tables.values() for row in table for text in row]
        logits = self.classifier.logits(inputs, self.titles[self.main])
        entailed = dict(zip(inputs, softmax(logits, axis=1)[:, 0], strict=True))
        scores = {("", ""): 1.0} | {
            pair: np.max([[entailed[text] for text in row] for row in table], axis=0).mean()
            for pair, table in tables.items()
        }
        self._blanks = sum(pair not in scores for pair in pairs)
        return {self.name: mean_of([scores.get(pair, 0) for pair in pairs])}


def _cut(batch: Sequence[tuple[Ids, Ids]], room: int) -> list[tuple[Ids, Ids]]:
    """Cut pairs to `room` tokens. Only chunks are cut, unless a sentence leaves them no room."""
    if any(len(sentence) >= room and len(chunk + sentence) > room for chunk, sentence in batch):
        return [share_room(chunk, sentence, room) for chunk, sentence in batch]
    return [(chunk[: room - len(sentence)], sentence) for chunk, sentence in batch]
