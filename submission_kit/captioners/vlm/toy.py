"""A tiny Gemma 3 with random weights, which stands in for the pretrained one in a trial."""

import io
import string
from collections.abc import Iterable

import sentencepiece
from keras_hub.models import Gemma3Backbone, Gemma3Tokenizer, Gemma3VisionEncoder

from submission_kit.captioners.vlm.conversation import CONTROL_TOKENS


def toy_tokenizer(texts: Iterable[str] = ()) -> Gemma3Tokenizer:
    """Gemma's control tokens and treatment of spaces, with letters and the words of `texts`."""
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*texts, *string.ascii_letters, " ."]),
        model_writer=proto,
        model_type="bpe",
        vocab_size=400,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        user_defined_symbols=[*CONTROL_TOKENS[3:], "\n"],
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        pad_piece="<pad>",
        eos_piece="<eos>",
        bos_piece="<bos>",
        num_threads=1,
        minloglevel=2,
    )
    return Gemma3Tokenizer(proto.getvalue())


def toy_backbone(
    tokenizer: Gemma3Tokenizer,
    *,
    width: int = 16,
    layers: int = 1,
    image_size: int = 32,
    patch_size: int = 4,
    pool_size: int = 4,
    dtype: str = "float32",
) -> Gemma3Backbone:
    """A tiny backbone with MedGemma's options, and like it more outputs than there are tokens."""
    encoder = Gemma3VisionEncoder(
        image_size,
        patch_size,
        num_heads=2,
        hidden_dim=width,
        num_layers=1,
        intermediate_dim=width,
        output_dim=width,
        pool_size=pool_size,
    )
    return Gemma3Backbone(
        vocabulary_size=tokenizer.vocabulary_size() + 4,
        image_size=image_size,
        num_layers=layers,
        num_query_heads=4,
        num_key_value_heads=2,
        hidden_dim=width,
        intermediate_dim=2 * width,
        head_dim=width // 4,
        use_post_ffw_norm=True,
        use_post_attention_norm=True,
        use_sliding_window_attention=True,
        global_rope_scaling_factor=8.0,
        vision_encoder=encoder,
        dtype=dtype,
    )
