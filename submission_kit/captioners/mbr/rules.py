"""What a generated caption may not do. The rules are learnt from the training captions."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from evaluator.text.preprocessing import stem
from submission_kit.captioners.mbr.conflicts import conflicting_pairs, content_words
from submission_kit.captioners.mbr.links import goes_on, known_links
from submission_kit.captioners.mbr.spelling import STOP
from submission_kit.captioners.mbr.word_overlap import visualness
from submission_kit.multi_hot import multi_hot
from submission_kit.networks.tokenizers import Words

# Counts are taken on a seeded sample of this size, so that their thresholds suit any data set.
SAMPLE = 3500
# A word is visual above this `visualness`.
VISUAL = 0.15
# Two words are alternatives, as "left" and "right" are, if their contexts have this cosine.
SAME_CONTEXTS = 0.35
# A lower one is enough, as for "bilateral" and "right", unless they form phrases like "CT image":
# in over IN_PHRASE of the captions that have both, they are at most PHRASE_TOKENS apart.
LIKE_CONTEXTS, IN_PHRASE, PHRASE_TOKENS = 0.2, 0.4, 3
# Words that are together this many times as often as by chance are no alternatives.
ATTRACTION = 2.0
# Two words in a row count as a typing slip if they occur under this share as often as by chance.
SLIP = 0.25
# Stems that agree in this many letters count as one, as those of "abdomen" and "abdominal" do.
STEM_LETTERS = 5
# A size or an age cannot be read from pooled features, so it would be invented.
MEASUREMENT = re.compile(r"\d[\d.]*-?(mm|cm|year|month|week|day)", re.IGNORECASE)


class Rules(NamedTuple):
    """The rules, as tables that are indexed by token id.

    Attributes:
        writable: Words, commas, brackets and the full stop. A number would be an invented fact.
        follows: `[a, b]`: training sentences have b right after a, and not just by a slip.
        ends: `[a, b]`: some training sentence ends with a and b.
        excludes: `[a, b]`: a and b may not be in one caption. They share a stem, are alternatives,
            conflict (see `conflicts`), or are both visual and have never been in one caption.
        depth: 1 for an opening bracket, and -1 for a closing one.
        anchors, links: The tokens that end a link, and the links of the captions (see `links`).
    """

    writable: np.ndarray
    follows: np.ndarray
    ends: np.ndarray
    excludes: np.ndarray
    depth: np.ndarray
    stop_id: int
    anchors: np.ndarray | None = None
    links: np.ndarray | None = None

    @classmethod
    def learn(
        cls, words: Words, captions: Sequence[str], ids: Sequence[list[int]], vectors: np.ndarray
    ) -> Self:
        """Learn the rules from the captions, their token `ids` and their images' unit `vectors`."""
        tokens, stop = words.tokens, words.ids[STOP]
        bigrams, ends = _bigrams(ids, words.size), np.zeros((words.size, words.size), bool)
        follows = (
            bigrams > SLIP * np.outer(bigrams.sum(axis=1), bigrams.sum(axis=0)) / bigrams.sum()
        )
        for row in ids:
            for place in range(2, len(row)):
                ends[row[place - 2], row[place - 1]] |= row[place] == stop
        follows[0] = ends[0] = True  # Anything may follow an unknown word in a prefix.

        holds = multi_hot(ids, range(words.size)).astype(np.float32)
        visual = visualness(holds, vectors) > VISUAL
        excludes = np.outer(visual, visual) & ((holds.T @ holds).toarray() == 0)
        excludes |= _alternatives(ids[:SAMPLE], words.size) | _clashing(tokens, captions[:SAMPLE])
        is_content = np.array([bool(content_words(token)) for token in tokens])
        is_content[: words.end_id + 1] = False
        has_letters = np.array([any(map(str.isalpha, token)) for token in tokens])
        writable = has_letters | np.isin(tokens, [STOP, ",", "(", ")"])
        writable[: words.end_id] = False
        writable &= [not MEASUREMENT.match(token) for token in tokens]
        follows[:, words.end_id] = False  # The end token may be drawn, and ends a sample.
        depth = np.array([(token == "(") - (token == ")") for token in tokens])
        excludes &= np.outer(is_content, is_content)
        anchors = is_content | np.isin(range(words.size), [0, stop])
        links = known_links(ids, anchors)
        return cls(writable, follows, ends, excludes, depth, stop, anchors, links)

    def allows(self, ids: np.ndarray) -> np.ndarray:
        """For each row of `[sample, position]` ids, whether its last token may follow the rest."""
        before, last = ids[:, :-1], ids[:, -1]
        depth = self.depth[ids].sum(axis=1)
        may_end = self.ends[ids[:, max(0, ids.shape[1] - 3)], before[:, -1]] & (depth == 0)
        allowed = (
            self.follows[before[:, -1], last]
            & ~self.excludes[before, last[:, None]].any(axis=1)
            & ((last != self.stop_id) | may_end)
            & ((depth == 0) | (depth == 1))
        )
        if self.anchors is None or self.links is None:  # A stored run may have no links.
            return allowed
        return allowed & goes_on(ids, self.anchors, self.links)


def _bigrams(ids: Sequence[list[int]], size: int, distance: int = 1) -> np.ndarray:
    counts = np.zeros((size, size), np.float32)
    firsts, seconds = (
        [n for row in ids for n in row[part]] for part in np.s_[:-distance, distance:]
    )
    np.add.at(counts, (firsts, seconds), 1)
    return counts


def _alternatives(ids: Sequence[list[int]], size: int) -> np.ndarray:
    """Pairs of tokens with like words before and after them, which do not attract each other."""
    from sklearn.preprocessing import normalize

    counts = np.sqrt(_bigrams(ids, size))
    counts[0] = counts[:, 0] = 0  # The unknown word is no context.
    # A context that goes with many words, such as "the", says little.
    sides = [normalize(c * np.log(size / (c > 0).sum(axis=0).clip(1))) for c in (counts, counts.T)]
    cosines = sum(side @ side.T for side in sides) / 2
    holds = multi_hot(ids, range(size)).astype(np.float32)
    together = (holds.T @ holds).toarray()
    attracted = together * len(ids) >= ATTRACTION * np.outer(*[together.diagonal()] * 2)
    near = sum(_bigrams(ids, size, distance + 1) for distance in range(PHRASE_TOKENS))
    in_phrases = np.add(near, np.transpose(near)) > IN_PHRASE * together
    return (cosines > np.where(in_phrases, SAME_CONTEXTS, LIKE_CONTEXTS)) & ~attracted


def _clashing(tokens: Sequence[str], captions: Sequence[str]) -> np.ndarray:
    """Pairs of tokens whose parts, as in `t2-weighted`, share a stem or conflict."""
    from sklearn.preprocessing import MultiLabelBinarizer

    parts = [content_words(token) for token in tokens]
    beginnings = [[stem(word)[:STEM_LETTERS] for word in words] for words in parts]
    stems = MultiLabelBinarizer(sparse_output=True).fit_transform(beginnings)
    clashing = (stems @ stems.T).toarray() > 0
    holders: dict[str, list[int]] = {}
    for number, words in enumerate(parts):
        for word in words:
            holders.setdefault(word, []).append(number)
    for first, second in conflicting_pairs(captions):
        clashing[np.ix_(holders.get(first, []), holders.get(second, []))] = True
    return clashing | clashing.T
