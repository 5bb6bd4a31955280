"""The COCO caption metrics, by which papers on report generation are compared."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain

import numpy as np

from evaluator.choices import TEXT_CONVENTIONS, titles_of
from evaluator.metrics import coco_bleu
from evaluator.metrics.base import Images, Metric, MetricOptions
from evaluator.metrics.cider import encoded_cider_d
from evaluator.metrics.measure import Measure
from evaluator.metrics.meteor import MeteorUnavailable, meteor
from evaluator.metrics.ngrams import encode
from evaluator.metrics.rouge_l import rouge_l
from evaluator.text.conventions import apply_convention


class Coco(Metric):
    """BLEU-1 to BLEU-4, METEOR, ROUGE-L and CIDEr-D, after a text convention. BLEU-4 ranks."""

    name = "coco"
    titles = titles_of(*coco_bleu.FORMULAS, "meteor", "rouge_l", "cider_d")
    conventions = TEXT_CONVENTIONS

    def __init__(self, options: MetricOptions | None = None) -> None:
        super().__init__(options)
        if not self.options.meteor:
            self.titles = titles_of(*(key for key in self.titles if key != "meteor"))
        self._meteor_failure: str | None = None
        self._one_image = False

    @property
    def main(self) -> str:
        return "bleu_4"

    def settings(self) -> Mapping[str, object]:
        return {"text": self.options.text or "none"}

    def is_complete(self, keys: Collection[str]) -> bool:
        return all(key in keys for key in self.titles)

    def notes(self) -> Sequence[str]:
        notes = []
        if self.options.text is None:
            notes.append(
                "The text is scored as it is. Published IU X-Ray tables use --text r2gen-paper."
            )
        if self._meteor_failure:
            notes.append(f"METEOR is left out: {self._meteor_failure}")
        if self._one_image:
            notes.append(
                "CIDEr-D is always 0 for one image: it weighs words by their rarity among the "
                "references."
            )
        return notes

    def measure(
        self, candidates: Sequence[str], references: Sequence[str], images: Images | None = None
    ) -> Mapping[str, Measure]:
        self._one_image = len(references) == 1
        pairs = apply_convention(self.options.text, candidates, references, self.options.training)
        tokens = encode(chain(*pairs), str.split)
        measures = coco_bleu.coco_bleu(tokens)
        if self.options.meteor and not self._meteor_failure:  # Wait for a broken Java only once.
            try:
                measures["meteor"] = meteor(*pairs)
            except MeteorUnavailable as reason:
                self._meteor_failure = str(reason)
        return measures | {"rouge_l": rouge_l(*pairs), "cider_d": encoded_cider_d(tokens)}

    def measure_main(
        self, candidates: Sequence[str], references: Sequence[str], images: Images | None = None
    ) -> Measure:
        pairs = apply_convention(self.options.text, candidates, references, self.options.training)
        return coco_bleu.coco_bleu(encode(chain(*pairs), str.split))[self.main]

    def constant_scores(self, candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """For `r2gen-paper`, the references stand in for training reports that were not given."""
        from evaluator.metrics.pairwise import mean_overlap  # SciPy is slow to import.

        training = references if self.options.training is None else self.options.training
        pairs = apply_convention(self.options.text, candidates, references, training)
        means = coco_bleu.bleu_statistics(mean_overlap(*pairs, str.split, coco_bleu.ORDERS))
        return coco_bleu.corpus_bleu(means * len(references))
