"""One module per method. A definition's `method` is a key of this table."""

from importlib import import_module
from typing import TYPE_CHECKING

from evaluator.user_code import load_class

if TYPE_CHECKING:
    from submission_kit.captioners.base import Captioner

METHODS = {
    "best-bet": "mbr.best_bet:BestBet",
    "consensus": "mbr.consensus:Consensus",
    "constant": "constant:Constant",
    "language-model": "neural.language_model:LanguageModel",
    "m2t": "neural.m2t:M2TCaptioner",
    "neighbours": "retrieval.neighbours:Neighbours",
    "network-neighbours": "retrieval.network_neighbours:NetworkNeighbours",
    "r2gen": "neural.r2gen:R2GenCaptioner",
    "recurrent": "neural.recurrent:Recurrent",
    "tag-neighbours": "submission_kit.concepts.tag_neighbours:TagNeighbours",
    "tagger": "submission_kit.concepts.tagger:Tagger",
    "visualgpt": "neural.visualgpt:VisualGPTCaptioner",
    "vote": "ensembles.vote:Vote",
    "when-unsure": "ensembles.when_unsure:WhenUnsure",
    "word-list": "mbr.word_list:WordList",
}


def captioner_type(method: str) -> "type[Captioner]":
    if method not in METHODS:
        return load_class(method, object)
    module, name = METHODS[method].split(":")
    return getattr(
        import_module(module if "submission_kit" in module else f"{__name__}.{module}"), name
    )
