"""A study and its caption as a conversation in Gemma's format, made by KerasHub's preprocessor."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from keras import ops
from keras_hub.layers import Gemma3ImageConverter
from keras_hub.models import Gemma3Backbone, Gemma3CausalLMPreprocessor, Gemma3Tokenizer
from PIL import Image

from submission_kit.captioners.neural.image_input import first_views
from submission_kit.datasets.dataset import Views
from submission_kit.datasets.images import load_image
from submission_kit.networks.training.step import Batch

START_OF_TURN, END_OF_TURN, START_OF_IMAGE = "<start_of_turn>", "<end_of_turn>", "<start_of_image>"
CONTROL_TOKENS = (
    *("<bos>", "<eos>", "<pad>", START_OF_TURN, END_OF_TURN),
    *(START_OF_IMAGE, "<img>", "<end_of_image>"),
)


def plain(text: str) -> str:
    """`text` on one line, with nothing in it that the model would take as a control token."""
    return " ".join(re.sub("|".join(CONTROL_TOKENS), " ", text).split())


def with_spare_row(inputs: Batch) -> Batch:
    """The backbone's inputs, and the first row again if there are as many rows as image tokens.

    Keras 3.15 on TensorFlow adds a column to a square matrix as if it were a row. KerasHub would
    then put the images at the wrong places, and the captions would silently be nonsense.
    """
    rows, image_tokens = inputs["vision_indices"].shape
    if rows != image_tokens:
        return inputs
    return {name: ops.concatenate([x, x[: x.shape[0] // rows]]) for name, x in inputs.items()}


class Conversation:
    """Turns studies into the model's inputs, and its tokens back into text.

    The user's turn holds `views` images and the prompt, and the model's turn is the caption.

    Attributes:
        prompt_length: The tokens before the caption, which are the same number for every study.
        stop_ids: The tokens that end a caption.
    """

    def __init__(
        self, backbone: Gemma3Backbone, tokenizer: Gemma3Tokenizer, prompt: str, views: int
    ) -> None:
        self.tokenizer, self.views, self.image_size = tokenizer, views, backbone.image_size
        request = f"{START_OF_IMAGE * views}{plain(prompt)}"
        self.prompt = f"{START_OF_TURN}user\n{request}{END_OF_TURN}\n{START_OF_TURN}model\n"
        self.stop_ids = (tokenizer.token_to_id(END_OF_TURN), tokenizer.end_token_id)
        # No token is shorter than a byte.
        room = len(self.prompt.encode()) + views * backbone.num_vision_tokens_per_image
        # The model's own converter is not used. For a model in the format of transformers,
        # KerasHub 0.32 crops the image and scales it to [-1, -0.5], where Gemma 3 takes [-1, 1].
        converter = Gemma3ImageConverter(
            image_size=(self.image_size, self.image_size), scale=[2 / 255] * 3, offset=[-1.0] * 3
        )
        self.preprocessor = Gemma3CausalLMPreprocessor(
            tokenizer,
            converter,
            sequence_length=room,
            add_end_token=False,  # The model's turn ends with END_OF_TURN.
            max_images_per_prompt=views,
            num_vision_tokens_per_image=backbone.num_vision_tokens_per_image,
        )
        self.preprocessor.build(None)
        # By default the longer part is cut, and that is the prompt with its images.
        self.preprocessor.packer.truncate = "waterfall"
        tokens = self.preprocessor.generate_preprocess([self.prompt], sequence_length=room)
        self.prompt_length = int(np.sum(tokens["padding_mask"]))

    def to_learn(self, studies: Sequence[Views], captions: Sequence[str], max_tokens: int) -> Batch:
        """The backbone's inputs, and the captions as `targets` with a `target_mask`.

        A caption that is cut loses its END_OF_TURN, so the model learns no stop in mid-sentence.
        """
        responses = [plain(caption) + END_OF_TURN for caption in captions]
        inputs, following, is_response = self.preprocessor(
            self._turns(studies, responses), sequence_length=self.prompt_length - 1 + max_tokens
        )
        targets = {"targets": following, "target_mask": is_response}
        batch = inputs | {name: value[:, -max_tokens:] for name, value in targets.items()}
        return {name: np.asarray(value) for name, value in batch.items()}

    def to_continue(self, studies: Sequence[Views], prefix: str, max_tokens: int) -> Batch:
        """The backbone's inputs, with room for `max_tokens` after the caption's `prefix`."""
        length = self.prompt_length + len(self.tokenizer([plain(prefix)])[0]) + max_tokens
        turns = self._turns(studies, [plain(prefix)] * len(studies))
        inputs = self.preprocessor.generate_preprocess(turns, sequence_length=length)
        return {name: np.asarray(value) for name, value in inputs.items()}

    def text(self, token_ids: Sequence[int]) -> str:
        """What the model wrote before it stopped, with the space that it may begin with."""
        stop = next((n for n, token in enumerate(token_ids) if token in self.stop_ids), None)
        # The model has a few more outputs than the tokenizer has tokens.
        known = [token for token in token_ids[:stop] if token < self.tokenizer.vocabulary_size()]
        text = self.tokenizer.detokenize(known) if known else ""
        return " " * text[:1].isspace() + plain(text)

    def _turns(self, studies: Sequence[Views], responses: list[str]) -> Batch:
        with ThreadPoolExecutor() as pool:
            pixels = np.stack(list(pool.map(self._pixels, first_views(studies, self.views))))
        images = pixels.reshape(len(studies), self.views, *pixels.shape[1:])
        return {"images": images, "prompts": [self.prompt] * len(studies), "responses": responses}

    def _pixels(self, path: Path) -> np.ndarray:
        """The whole image, stretched to a square as in Gemma 3's training."""
        size = (self.image_size, self.image_size)
        return np.asarray(load_image(path).resize(size, Image.Resampling.BILINEAR))
