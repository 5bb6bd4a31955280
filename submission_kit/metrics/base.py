"""What the metrics that run a model share: choosing it, naming it, and saying if it is missing."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

import numpy as np

from evaluator.errors import InputError
from evaluator.metrics.base import Images, Metric, MetricOptions, MetricUnavailable
from evaluator.metrics.measure import Measure
from submission_kit import hardware
from submission_kit.metrics.model import Model
from submission_kit.metrics.model_files import OfficialModel
from submission_kit.store.weights import UnreachableWeights

PACKAGES = (
    "huggingface_hub",
    "ml_dtypes",
    "openvino",
    "safetensors",
    "sentencepiece",
    "tokenizers",
)
PRECISIONS = ("float32", "bfloat16")
# Modest machines. They are assumed and not timed, so that a data set's sample is always the same.
OPERATIONS_PER_SECOND = {"CPU": 2e11, "GPU": 4e12}


class ModelMetric(Metric):
    """A metric that runs a pretrained model, which it loads on first use.

    Attributes:
        official: The model that is used unless the options name a stand-in.
        plain_titles: The titles as they are with that model.
        model_types: The architectures that can stand in.
    """

    costly = True
    official: ClassVar[OfficialModel]
    plain_titles: ClassVar[Mapping[str, str]]
    model_types: ClassVar[tuple[str, ...]]

    def __init__(self, options: MetricOptions | None = None) -> None:
        super().__init__(options)
        chosen = self.options.model or self.official.repository
        self.stand_in = None if chosen == self.official.repository else _short_name(chosen)
        remark = f" ({', '.join(remarks)})" if (remarks := self._departures()) else ""
        self.titles = {key: title + remark for key, title in self.plain_titles.items()}

    @cached_property
    def model(self) -> Model:
        with self._or_unavailable():
            if missing := [name for name in PACKAGES if find_spec(name) is None]:
                raise InputError(
                    f"this install lacks {', '.join(missing)}. "
                    "Add what is missing with `pip install .` in the kit's folder."
                )
            if self.options.precision not in PRECISIONS:
                raise InputError(f"its precision must be {' or '.join(PRECISIONS)}.")
            files = self.official.find(self.options.model if self.stand_in else None)
            model = Model(files, self.options.precision)
            if (kind := model.architecture.model_type) not in self.model_types:
                wanted = " or ".join(self.model_types)
                raise InputError(f"{self.model_name} is a {kind} model. Give a {wanted} model.")
        return model

    @property
    def model_name(self) -> str:
        return self.stand_in or self.official.repository

    def settings(self) -> Mapping[str, object]:
        """The official model is known by its name, and any other files by their digest too."""
        name = self.model_name
        if self.stand_in or self.official.is_placed_by_hand():
            name += f"#{self.model.files.digest[:12]}"
        return {"model": name, "precision": self.options.precision}

    def notes(self) -> Sequence[str]:
        if self.stand_in is None:
            return []
        return [
            f"{self.model_name} stands in for {self.official.repository}, "
            f"so {self.name} cannot be compared with published scores."
        ]

    def measure(
        self, candidates: Sequence[str], references: Sequence[str], images: Images | None = None
    ) -> Mapping[str, Measure]:
        with self._or_unavailable():
            return self._measure(candidates, references)

    def affordable(self, references: Sequence[str], seconds: float) -> int:
        """How many pairs, from the first on, fit the time if candidates are like references."""
        with self._or_unavailable():
            tokens = np.array([2 * len(ids) + 4 for ids in self.model.tokenizer(references)])
            operations = tokens * self.blocks * self.model.architecture.operations_per_token
        budget = seconds * OPERATIONS_PER_SECOND["GPU" if hardware.has_gpu() else "CPU"]
        return int(np.sum(np.cumsum(operations) <= budget))

    @property
    def blocks(self) -> int:
        """How many of the model's blocks are run."""
        return self.model.architecture.num_hidden_layers

    @abstractmethod
    def _measure(
        self, candidates: Sequence[str], references: Sequence[str]
    ) -> Mapping[str, Measure]: ...

    def _departures(self) -> list[str]:
        """How this differs from the official metric, for the titles."""
        return [self.model_name] if self.stand_in else []

    @contextmanager
    def _or_unavailable(self) -> Iterator[None]:
        """Any trouble with the model costs a run this metric, and nothing else."""
        try:
            yield
        except MetricUnavailable:
            raise
        except InputError as error:
            cause = str(error).removesuffix(".") + "."
            if isinstance(error, UnreachableWeights):
                cause += f" Another model can stand in with --model {self.name}=NAME_OR_FOLDER."
            raise MetricUnavailable(f"{self.name} cannot be computed: {cause}") from error


def _short_name(model: str) -> str:
    """A name on the hub, or the last part of a path."""
    path = Path(model).expanduser()
    return path.resolve().name if path.is_absolute() or path.exists() else model
