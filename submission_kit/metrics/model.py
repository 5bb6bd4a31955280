"""A metric's pretrained model. Each part of it is loaded when it is first needed."""

from functools import cached_property

from evaluator.errors import InputError
from submission_kit.metrics.architecture import Tensors, read_architecture
from submission_kit.metrics.model_files import ModelFiles
from submission_kit.metrics.tokenizer import Tokenizer
from submission_kit.store.cache import content_key
from submission_kit.store.model_folder import read_tensors

# Raise it with any change that gives a model's outputs other values, so that none is reused.
EQUATIONS_VERSION = 1


class Model:
    """The files of a model, with the precision that it is run in."""

    def __init__(self, files: ModelFiles, precision: str) -> None:
        self.files = files
        self.precision = precision
        self.architecture = read_architecture(files.config)

    @property
    def longest_input(self) -> int:
        """The most tokens of an input, for a metric that always cuts it to the positions."""
        return self.architecture.longest_input or self.architecture.max_position_embeddings

    def key(self, *settings: object) -> str:
        """Names what the model computes under `settings`, for the cache."""
        return content_key(self.files.digest, self.precision, EQUATIONS_VERSION, *settings)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer(self.files.tokenizer_folder, self.architecture.model_type)
        if tokenizer.size > self.architecture.vocab_size:
            raise InputError(
                f"The tokenizer in {self.files.tokenizer_folder} has more tokens than the model. "
                "Add the tokenizer's files, as the model was published with them."
            )
        return tokenizer

    def read_tensors(self) -> Tensors:
        return Tensors(read_tensors(self.files.weights), self.files.weights[0])
