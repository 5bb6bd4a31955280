"""One module per method. A definition's `method` is a key of this table."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from submission_kit.captioners.base import Captioner

METHODS = {
    "best-bet": "best_bet:BestBet",
    "consensus": "consensus:Consensus",
    "constant": "constant:Constant",
    "language-model": "language_model:LanguageModel",
    "m2t": "m2t:M2TCaptioner",
    "neighbours": "neighbours:Neighbours",
    "network-neighbours": "network_neighbours:NetworkNeighbours",
    "r2gen": "r2gen:R2GenCaptioner",
    "recurrent": "recurrent:Recurrent",
    "tag-neighbours": "tag_neighbours:TagNeighbours",
    "tagger": "tagger:Tagger",
    "visualgpt": "visualgpt:VisualGPTCaptioner",
    "vote": "vote:Vote",
    "when-unsure": "when_unsure:WhenUnsure",
    "word-list": "word_list:WordList",
}


def captioner_type(method: str) -> "type[Captioner]":
    module, name = METHODS[method].split(":")
    return getattr(import_module(f"{__name__}.{module}"), name)
