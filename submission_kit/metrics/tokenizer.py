"""A pretrained model's tokenizer, from whichever of the usual files its folder holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evaluator.errors import InputError
from submission_kit.store.model_folder import read_config

Ids = tuple[int, ...]

# The start and end tokens come first.
BERT_TOKENS = ("[CLS]", "[SEP]", "[PAD]", "[UNK]", "[MASK]")
ROBERTA_TOKENS = ("<s>", "</s>", "<pad>", "<unk>", "<mask>")
TEXTS_PER_CALL = 1024


class Input(NamedTuple):
    """Token ids. Those from `second_segment` on have the token type 1."""

    ids: Ids
    second_segment: int | None = None


class Tokenizer:
    """Turns texts into ids, without the `start` and `end` tokens."""

    def __init__(self, folder: Path, model_type: str) -> None:
        special = ROBERTA_TOKENS if model_type == "roberta" else BERT_TOKENS
        self.is_sentencepiece = model_type == "bleurt"
        try:
            if self.is_sentencepiece:
                from sentencepiece import SentencePieceProcessor

                self.library: Any = SentencePieceProcessor(str(folder / "spm.model"))
                find_id, self.size = self.library.piece_to_id, self.library.vocab_size()
            else:
                self.library = _load(folder, special)
                find_id, self.size = self.library.token_to_id, self.library.get_vocab_size()
            self.start, self.end = int(find_id(special[0])), int(find_id(special[1]))
        except Exception as error:  # The library raises nothing more specific.
            raise InputError(
                f"{folder} holds no tokenizer for a {model_type} model ({error}). "
                "Add the tokenizer's files, as the model was published with them."
            ) from error

    def __call__(self, texts: Sequence[str]) -> list[Ids]:
        distinct = list(dict.fromkeys(texts))
        ids: dict[str, Ids] = {}
        for first in range(0, len(distinct), TEXTS_PER_CALL):
            some = distinct[first : first + TEXTS_PER_CALL]
            ids.update(zip(some, map(tuple, self._encode(some)), strict=True))
        return [ids[text] for text in texts]

    def _encode(self, texts: list[str]) -> list[list[int]]:
        texts = [text.encode(errors="replace").decode() for text in texts]  # lone surrogates
        if self.is_sentencepiece:
            return self.library.encode(texts)
        return [text.ids for text in self.library.encode_batch(texts, add_special_tokens=False)]


def share_room(first: Ids, second: Ids, room: int) -> tuple[Ids, Ids]:
    """Cut two texts to `room` tokens in all. Each may keep half, and what the other leaves."""
    second = second[: max(room // 2, room - len(first))]
    return first[: room - len(second)], second


def _load(folder: Path, special: Sequence[str]) -> Any:
    import tokenizers

    if (folder / "tokenizer.json").is_file():
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer
    if (folder / "vocab.txt").is_file():
        settings = "tokenizer_config.json"
        config = read_config(folder, settings) if (folder / settings).is_file() else {}
        lowercase = config.get("do_lower_case", True)
        return tokenizers.BertWordPieceTokenizer(str(folder / "vocab.txt"), lowercase=lowercase)
    pieces = tokenizers.ByteLevelBPETokenizer(
        str(folder / "vocab.json"), str(folder / "merges.txt")
    )
    pieces.add_special_tokens([name for name in special if pieces.token_to_id(name) is not None])
    return pieces
