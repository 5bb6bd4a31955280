"""Concept detection, and the captioners that are built on it.

In a definition whose task is `concepts`, `method` is a key of this table.
"""

METHODS = {
    "average": "submission_kit.concepts.ensembles:ConceptAverage",
    "constant": "submission_kit.concepts.constant:ConstantConcepts",
    "file": "submission_kit.concepts.from_file:ConceptFile",
    "kernel-ridge": "submission_kit.concepts.kernel_head:KernelHead",
    "neighbours": "submission_kit.concepts.neighbours:ConceptNeighbours",
    "patch-head": "submission_kit.concepts.patch_head:PatchHead",
    "tagger": "submission_kit.concepts.tagger:Tagger",
    "vote": "submission_kit.concepts.ensembles:ConceptVote",
}
