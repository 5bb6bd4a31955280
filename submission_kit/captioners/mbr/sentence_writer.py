"""The generator's trained network, with its vocabulary and rules: image vectors in, texts out.

Keras is imported inside the methods, since a finished run needs it only to continue a prefix.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec
import numpy as np

from submission_kit import hardware
from submission_kit.captioners.mbr.rules import Rules
from submission_kit.captioners.mbr.spelling import STOP, tokens_of, written
from submission_kit.networks.tokenizers import Words

if TYPE_CHECKING:
    from submission_kit.networks.models.conditioned_gru import ConditionedGRU

NETWORK_FILE = "network.keras"


@dataclass(frozen=True)
class SentenceWriter:
    """Samples sentences for images. `components` turn a fused vector into the network's input."""

    network: ConditionedGRU
    words: Words
    rules: Rules
    spellings: dict[str, str]
    components: np.ndarray

    def write(
        self,
        vectors: np.ndarray,
        random: np.random.Generator,
        steps: int,
        temperature: float,
        prefix: str = "",
    ) -> dict[str, float]:
        """Sample once for each row. Returns the texts that keep the rules, and their fluency."""
        from submission_kit.captioners.neural.rejection_sampling import RejectionSampler

        words, rules = self.words, self.rules
        typed, first = self._split(prefix)
        prompt = [words.start_id, *words.encode([" ".join(typed)])[0]]
        sampler = RejectionSampler(
            self.network, rules.allows, rules.writable, words.ids[STOP], steps, temperature
        )
        texts: dict[str, float] = {}
        for ids, fluency in sampler.sample(vectors @ self.components.T, prompt, random, first):
            tokens = [*typed, *(words.tokens[number] for number in ids[len(prompt) :])]
            rest = written(tokens, self.spellings, len(typed))
            if first is not None:
                rest = rest.lstrip()[len(tokens_of(prefix)[-1]) :]
            text = prefix + (rest.lstrip() if prefix[-1:].isspace() else rest)
            texts[text] = max(fluency, texts.get(text, fluency))
        return texts

    def _split(self, prefix: str) -> tuple[list[str], np.ndarray | None]:
        """The prefix's whole tokens and, if it stops within a word, the tokens that finish that."""
        typed = tokens_of(prefix)
        if prefix[-1:].isalnum() and typed[-1] not in self.words.ids:
            endings = np.char.startswith(self.words.tokens, typed[-1]) & self.rules.writable
            if endings.any():
                return typed[:-1], endings
        return typed, None

    def save(self, folder: Path) -> None:
        from submission_kit.networks.saving import save_network

        np.savez_compressed(folder / "rules.npz", **self.rules._asdict())
        np.save(folder / "components.npy", self.components)
        (folder / "spellings.json").write_bytes(msgspec.json.encode(self.spellings))
        save_network(self.network, self.words, folder / NETWORK_FILE)

    @classmethod
    def load(cls, folder: Path, precision: str) -> Self:
        hardware.prepare()
        from submission_kit.networks.models.conditioned_gru import ConditionedGRU
        from submission_kit.networks.saving import load_network

        network, words = load_network(folder / NETWORK_FILE, precision)
        assert isinstance(network, ConditionedGRU) and isinstance(words, Words)
        with np.load(folder / "rules.npz") as tables:
            rules = Rules(**tables)
        spellings = msgspec.json.decode((folder / "spellings.json").read_bytes())
        return cls(network, words, rules, spellings, np.load(folder / "components.npy"))
