"""The architectures. Importing one registers it with Keras, so that its saved files load."""

from submission_kit.networks.models.attention_gru import AttentionGRU
from submission_kit.networks.models.from_pixels import FromPixels
from submission_kit.networks.models.gpt import GPT
from submission_kit.networks.models.m2t import M2T
from submission_kit.networks.models.merge_lstm import MergeLSTM
from submission_kit.networks.models.r2gen import R2Gen
from submission_kit.networks.models.show_and_tell import ShowAndTell
from submission_kit.networks.models.show_attend_tell import ShowAttendTell
from submission_kit.networks.models.visualgpt import VisualGPT

__all__ = ["GPT", "M2T", "RECURRENT", "FromPixels", "R2Gen", "VisualGPT"]

# By the value of the setting `network`.
RECURRENT = {
    "attention-gru": AttentionGRU,
    "merge-lstm": MergeLSTM,
    "show-and-tell": ShowAndTell,
    "show-attend-tell": ShowAttendTell,
}
