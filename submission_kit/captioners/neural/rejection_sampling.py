"""Top-k sampling that drops a sample as soon as it breaks a rule.

Forbidding a word would force the network to take a worse one, which breaks the grammar. Dropping
the whole sample leaves the others fluent. A copy of a survivor takes its place, as in sequential
Monte Carlo, since few samples would otherwise live to the end of a long sentence. The batch
shrinks as sentences end, so this is quicker than a compiled loop of fixed size.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from keras import ops

from submission_kit.networks.decoder import Cell
from submission_kit.networks.layers import FORBIDDEN, Tensor
from submission_kit.networks.models.conditioned_gru import ConditionedGRU

TOP_K = 20


class Sample(NamedTuple):
    """Token ids up to a full stop, and the mean log-probability of those that were drawn."""

    ids: list[int]
    fluency: float


class _Step:
    """The `Prefix` of a recurrent network that reads one token."""

    positions = slot_positions = visible = None

    def __init__(self, state: Tensor) -> None:
        self.state = state

    def remember(self, layer: int, source: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        raise NotImplementedError("Only recurrent networks are sampled by rejection.")

    def recur(self, cell: Cell, inputs: Tensor) -> Tensor:
        self.state = cell(self.state, inputs[:, 0])
        return self.state[:, None]


@dataclass(frozen=True)
class RejectionSampler:
    """Draws captions. Each full stop that a sample reaches gives one.

    Attributes:
        allows: Given `[sample, position]` ids, whether the last of each row may follow the rest.
        writable: For each token, whether it may be drawn at all.
        steps: The most tokens to draw.
    """

    network: ConditionedGRU
    allows: Callable[[np.ndarray], np.ndarray]
    writable: np.ndarray
    stop_id: int
    steps: int
    temperature: float

    def sample(
        self,
        features: np.ndarray,
        prompt: Sequence[int],
        random: np.random.Generator,
        first: np.ndarray | None = None,
    ) -> Iterator[Sample]:
        """Continue `prompt` once for each row. `first` replaces `writable` for one step."""
        network, context = self.network, self.network.encode(ops.convert_to_tensor(features))
        step = _Step(network.initial_state(context, len(features)))
        ids, totals = np.tile(prompt, (len(features), 1)), np.zeros(len(features))
        for position in range(len(prompt) - 1):
            network.decode(ids[:, position, None], context, step, False)
        for drawn in range(1, self.steps + 1):
            logits = ops.cast(network.decode(ids[:, -1:], context, step, False)[:, 0], "float32")
            writable = first if drawn == 1 and first is not None else self.writable
            tokens, log_probabilities = self._draw(logits, writable, random)
            ids, totals = np.column_stack([ids, tokens]), totals + log_probabilities
            alive = np.flatnonzero(self.allows(ids) & writable[tokens])
            if not len(alive):
                return
            # A sample that has been a whole caption has done its work, and is not replaced.
            unfinished = ~(ids[:, len(prompt) :] == self.stop_id).any(axis=1)
            donors = alive[unfinished[alive]]
            if len(donors):
                alive = np.r_[alive, random.choice(donors, unfinished.sum() - len(donors))]
            ids, totals = ids[alive], totals[alive]
            context, step.state = (ops.take(rows, alive, axis=0) for rows in (context, step.state))
            for row in np.flatnonzero(ids[:, -1] == self.stop_id):
                yield Sample(ids[row].tolist(), float(totals[row] / drawn))

    def _draw(
        self, logits: Tensor, writable: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's token, by the Gumbel-max trick, and its log-probability among the top k."""
        penalties = np.where(writable, 0, FORBIDDEN).astype(np.float32)
        top, tokens = ops.top_k(logits + penalties, min(TOP_K, len(writable)))
        logs, tokens = ops.convert_to_numpy(ops.log_softmax(top)), ops.convert_to_numpy(tokens)
        places = (logs / self.temperature + random.gumbel(size=logs.shape)).argmax(axis=1)
        rows = np.arange(len(places))
        return tokens[rows, places], logs[rows, places]
