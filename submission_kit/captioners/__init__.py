"""Methods that write captions.

A definition's `method` is a key of this table. A module's path is relative to this package, unless
it begins with `submission_kit`.
"""

METHODS = {
    "best-bet": "mbr.best_bet:BestBet",
    "consensus": "mbr.consensus:Consensus",
    "constant": "constant:Constant",
    "generator": "mbr.generator:Generator",
    "language-model": "neural.language_model:LanguageModel",
    "m2t": "neural.m2t:M2TCaptioner",
    "neighbours": "retrieval.neighbours:Neighbours",
    "network-neighbours": "retrieval.network_neighbours:NetworkNeighbours",
    "r2gen": "neural.r2gen:R2GenCaptioner",
    "recurrent": "neural.recurrent:Recurrent",
    "rerank": "mbr.rerank:Rerank",
    "rtex": "submission_kit.concepts.rtex:RTEx",
    "tag-neighbours": "submission_kit.concepts.tag_neighbours:TagNeighbours",
    "visualgpt": "neural.visualgpt:VisualGPTCaptioner",
    "vlm": "vlm.captioner:VLMCaptioner",
    "vote": "ensembles.vote:Vote",
    "when-unsure": "ensembles.when_unsure:WhenUnsure",
    "word-list": "mbr.word_list:WordList",
}
