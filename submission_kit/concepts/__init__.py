"""Concept detection, and the captioners that are built on it.

In a definition whose task is `concepts`, `method` is a key of this table.
"""

METHODS = {
    "constant": "submission_kit.concepts.constant:ConstantConcepts",
    "tagger": "submission_kit.concepts.tagger:Tagger",
}
