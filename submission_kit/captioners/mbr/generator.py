"""A trained generator of sentences, and for each image those with the best expected overlap.

The network writes a bank of sentences once, for the training images. Every image then chooses from
the whole bank. That is a far wider search than sampling for each image could afford.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from evaluator.errors import InputError
from submission_kit import hardware
from submission_kit.captioners.base import (
    Captioner,
    Count,
    Labelled,
    Prediction,
    Rate,
    Settings,
    captions_of,
    views_of,
)
from submission_kit.captioners.mbr.case_matching import SAMPLE, principal_components
from submission_kit.captioners.mbr.corpus import by_score, stage_name, stages
from submission_kit.captioners.mbr.references import DECIMALS
from submission_kit.captioners.mbr.rules import Rules
from submission_kit.captioners.mbr.sentence_writer import SentenceWriter
from submission_kit.captioners.mbr.spelling import STOP, sentences_of, usual_spellings
from submission_kit.captioners.mbr.word_overlap import WordOverlap
from submission_kit.captioners.retrieval import fusion
from submission_kit.datasets.dataset import Study, Views
from submission_kit.datasets.splits import case_groups
from submission_kit.networks.tokenizers import Words
from submission_kit.networks.training.config import TrainingConfig
from submission_kit.progress import progress
from submission_kit.store import keys
from submission_kit.vision.encoders import FeatureSpec

COMPONENTS = 256
# The root mean square of the network's inputs.
INPUT_SIZE = 0.4
BATCH_SIZE = 32
ROWS_PER_BLOCK = 4096
STUDIES_PER_BLOCK = 500
# Each of these has a score for every sentence of the bank.
STUDIES_SCORED_AT_ONCE = 50
SAMPLES_PER_STUDY = 128
SAMPLES_PER_PREFIX = 1024
# Multiplies `fluency` when continuing a prefix, where the likely text matters more than its score.
PREFIX_FLUENCY = 20


class GeneratorSettings(Settings, frozen=True):
    """The settings of `generator`.

    Attributes:
        encoders: The image encoders, whose features are joined with equal weight.
        minimum_count: A word that is rarer in training is never written.
        vocabulary_size: The most words that the network knows.
        max_tokens: The most words and punctuation marks in a generated caption.
        hidden_dim: The width of the GRU.
        epochs: How often the network sees each caption of a small set.
        max_examples: About how many captions training sees in all. A large set therefore gets
            fewer epochs, but at least one.
        learning_rate: AdamW's highest rate.
        samples: The most captions that are sampled for the bank of sentences, from which every
            image chooses. One that breaks a rule gives its place to a copy of another.
        temperature: Below 1, sampling favours the likely words.
        ridge: The penalty of the regression from images to words.
        fluency: The weight of a sentence's mean log-probability beside its expected overlap.
        relevance: The weight of how much likelier the image makes the sentence's words.
    """

    encoders: fusion.EncoderNames = fusion.DEFAULT_ENCODERS
    minimum_count: Count = 3
    vocabulary_size: Annotated[int, msgspec.Meta(ge=10, le=10_000)] = 3000
    max_tokens: Annotated[int, msgspec.Meta(ge=4, le=256)] = 47
    hidden_dim: Count = 256
    epochs: Count = 12
    max_examples: Count = 250_000
    learning_rate: Rate = 4e-3
    samples: Count = 300_000
    temperature: Rate = 0.7
    ridge: Rate = 1.5
    fluency: Annotated[float, msgspec.Meta(ge=0)] = 0.005
    relevance: Annotated[float, msgspec.Meta(ge=0)] = 0.005

    prediction_only: ClassVar[tuple[str, ...]] = ("fluency", "relevance")
    toy_sizes: ClassVar[Mapping[str, Any]] = {"hidden_dim": 8, "samples": 64, "minimum_count": 1}

    def features(self) -> tuple[FeatureSpec, ...]:
        return fusion.feature_specs(self.encoders)


class Generator(Captioner[GeneratorSettings]):
    """Picks each image's sentences from a bank that a GRU has written.

    A text's `confidence` is the weighted sum of its expected overlap, fluency and relevance.
    """

    settings_type = GeneratorSettings
    cached = True
    version = 2

    def fit(self, data: Labelled) -> None:
        for stage, studies in stages(data).items():
            # The bank is written last, so a stage that has one was finished before a kill.
            if not (self.folder / f"{stage}-bank.json").exists():
                key = keys.checkpoint_key(self.key(data), stage)
                self.save(f"{stage}-bank", self._fit_stage(stage, studies, key))

    def predict(self, studies: Sequence[Views], *, final: bool) -> list[Prediction]:
        found = self.candidates(studies, 1, final=final)
        return [texts[0] if texts else Prediction("") for texts in found]

    def candidates(
        self, studies: Sequence[Views], count: int, *, final: bool
    ) -> list[list[Prediction]]:
        stage = stage_name(final)
        bank = self.load(f"{stage}-bank", dict[str, float])
        overlap = WordOverlap.load(self.folder / stage / "overlap.npz")
        return self._best(bank, overlap, self._vectors(studies, stage), count)

    def complete(self, studies: Sequence[Views], prefix: str) -> list[Prediction]:
        settings, stage = self.settings, stage_name(True)
        writer = SentenceWriter.load(self.folder / stage, self.context.precision)
        overlap, completed = WordOverlap.load(self.folder / stage / "overlap.npz"), []
        for vectors in self._vectors(studies, stage):
            for vector in vectors[:, None]:
                repeated = vector.repeat(SAMPLES_PER_PREFIX, axis=0)
                random = np.random.default_rng(self.context.seed)
                texts = writer.write(
                    repeated, random, settings.max_tokens, settings.temperature, prefix
                )
                texts = {text: PREFIX_FLUENCY * fluency for text, fluency in texts.items()}
                completed += self._best(texts or {prefix: 0.0}, overlap, iter([vector]), 1)[0]
        return completed

    def _best(
        self, bank: dict[str, float], overlap: WordOverlap, blocks: Iterator[np.ndarray], count: int
    ) -> list[list[Prediction]]:
        texts = list(bank)
        encoded, bonus = overlap.encode(texts), self.settings.fluency * np.array([*bank.values()])
        ranked = []
        for vectors in blocks:
            block = overlap.regression.predict(vectors.astype(np.float64))
            for predicted in np.array_split(block, -(-len(block) // STUDIES_SCORED_AT_ONCE)):
                relevance = self.settings.relevance * overlap.relevance(encoded, predicted)
                merits = (overlap.expected(encoded, predicted) + relevance + bonus).round(DECIMALS)
                ranked += [_highest(texts, row, count) for row in merits]
        return ranked

    def _vectors(self, studies: Sequence[Views], stage: str) -> Iterator[np.ndarray]:
        centre, specs = np.load(self.folder / stage / "centre.npy"), self.settings.features()
        for block in batched(studies, STUDIES_PER_BLOCK):
            yield fusion.read_fused(self.context.bank, specs, block, centre)[0]

    def _fit_stage(self, stage: str, studies: Sequence[Study], key: str) -> dict[str, float]:
        """Store the regression and the network, and return each sentence with its fluency."""
        settings, folder, captions = self.settings, self.folder / stage, captions_of(studies)
        folder.mkdir(exist_ok=True)
        vectors, centre = fusion.read_fused(
            self.context.bank, settings.features(), views_of(studies)
        )
        np.save(folder / "centre.npy", centre)
        cases = np.array(case_groups(studies))
        WordOverlap.fit(vectors, captions, cases, settings.ridge).save(folder / "overlap.npz")
        writer = self._trained(vectors, captions, stage, key)
        writer.save(folder)

        random = np.random.default_rng(self.context.seed)
        bank: dict[str, float] = {}
        rows = np.arange(min(settings.samples, SAMPLES_PER_STUDY * len(vectors))) % len(vectors)
        with progress(f"Sampling ({stage})", len(rows)) as advance:
            for start in range(0, len(rows), ROWS_PER_BLOCK):
                block = vectors[rows[start : start + ROWS_PER_BLOCK]]
                bank |= writer.write(block, random, settings.max_tokens, settings.temperature)
                advance(len(block))
        return bank

    def _trained(
        self, vectors: np.ndarray, captions: Sequence[str], stage: str, key: str
    ) -> SentenceWriter:
        hardware.prepare_to_train()
        from submission_kit.captioners.neural.gru_training import train_gru
        from submission_kit.networks.decoder import building
        from submission_kit.networks.models.conditioned_gru import ConditionedGRU

        settings, context = self.settings, self.context
        texts = [" ".join(" ".join(tokens) for tokens in sentences_of(text)) for text in captions]
        # A caption that the images of a case share is no evidence that its words are common.
        words = Words.by_frequency(set(texts), settings.minimum_count, settings.vocabulary_size)
        if STOP not in words.ids:
            raise InputError(
                f"{len(set(texts))} different captions are too few to learn sentences from. "
                "Use the run consensus."
            )
        ids = [[words.start_id, *row] for row in words.encode(texts)]
        components = principal_components(vectors[:SAMPLE], COMPONENTS)[1]
        components *= INPUT_SIZE / max((vectors[:SAMPLE] @ components.T).std(), 1e-6)
        with building(context.seed, context.precision):
            network = ConditionedGRU(words.size, len(components), settings.hidden_dim)
        epochs = min(settings.epochs, max(1, round(settings.max_examples / len(ids))))
        history = train_gru(
            network,
            vectors @ components.T,
            [[*row, words.end_id][: settings.max_tokens + 1] for row in ids],
            TrainingConfig(len(ids), epochs, BATCH_SIZE, context.seed).within(context.limits),
            settings.learning_rate,
            (self.folder, f"{stage}-network", key),
        )
        self.save("history", history)
        rules = Rules.learn(words, captions, ids, vectors)
        return SentenceWriter(network, words, rules, usual_spellings(captions), components)


def _highest(texts: list[str], merits: np.ndarray, count: int) -> list[Prediction]:
    least = np.partition(merits, -count)[-count] if len(texts) > count else -np.inf
    best = {texts[number]: float(merits[number]) for number in np.flatnonzero(merits >= least)}
    return by_score(best, ())[:count]
