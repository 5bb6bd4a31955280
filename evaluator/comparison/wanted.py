"""Which scores a comparison shows, and which of them it has to compute."""

from collections.abc import Sequence
from dataclasses import replace

from evaluator.comparison.contenders import Contender
from evaluator.comparison.runs import agreed, common_metric, common_task, stored_by_all
from evaluator.editions import EDITIONS
from evaluator.errors import InputError
from evaluator.metrics.base import Metric, MetricOptions
from evaluator.metrics.choosing import (
    Asked,
    Models,
    cheap_metric,
    check_together,
    choose_metrics,
    listed,
)
from evaluator.metrics.registry import BUILT_IN, can_find, unknown_metric
from evaluator.results.record import Record


class Wanted:
    """The metrics that a user asks for, or else all that the runs have.

    Args:
        records: One for each result, with None for plain predictions.
        given: The user's options. The runs' own fill the gaps.

    Attributes:
        metrics: Those to compute, wherever a run folder does not store their very signature.
        reads_stored: Whether the runs' other stored scores are needed too.
    """

    def __init__(
        self,
        asked: Asked,
        records: Sequence[Record | None],
        split: str | None,
        given: MetricOptions,
        models: Models | None,
    ) -> None:
        runs = [record for record in records if record]
        task, self._asked = common_task(runs), listed(asked)
        years = (run.dataset.edition for run in runs if run.dataset.edition)
        self.options = replace(
            given,
            edition=given.edition or agreed(years, "--edition"),
            text=given.text or agreed((run.text for run in runs), "--text"),
        )
        keeps_rules = all(given.edition in (None, run.dataset.edition) for run in runs)

        # A name stands for the stored scores, unless an option asks for another form of the metric.
        self._signatures: dict[str | Metric, str] = {}
        is_plain = given.layer is None and given.precision == MetricOptions.precision
        for name in self._asked if keeps_rules and is_plain and all(records) else ():
            is_free = isinstance(name, str) and name not in (*BUILT_IN, *(models or ()))
            if is_free and (signature := stored_by_all(runs, str(name), split or "")):
                self._signatures[name] = signature

        left = [name for name in self._asked if name not in self._signatures]
        computed = [name for name in left if isinstance(name, Metric) or can_find(name)]
        self.reads_stored = keeps_rules and (computed != self._asked or not computed)
        if not self._asked or computed != left:  # The campaign's means need the cheap metric.
            by_edition = not runs or (given.edition and task == "captions")
            computed.append(cheap_metric(given.edition) if by_edition else common_metric(runs))
        self._computed = listed(computed)
        self.metrics = choose_metrics(self._computed, self.options, models)
        check_together(self.metrics, given, task)
        self.task = task or self.metrics[0].task

    def signatures(self, contenders: Sequence[Contender]) -> list[str]:
        """The columns' signatures, the ranking one first. `contenders` have all their scores."""
        names = {key: of.metric for each in contenders for key, of in each.scores.items()}
        shared = [key for key in names if all(key in each.scores for each in contenders)]
        fresh = [metric.signature for metric in self.metrics]
        if not self._asked:
            year = self.options.edition
            ranking = ("overall", *(EDITIONS[year].model_metrics[:1] if year else ()))
            leading = [key for name in ranking for key in shared if names[key] == name]
            return [*leading[:1], *fresh, *names]

        known = self._signatures | dict(zip(self._computed, fresh, strict=False))
        for name in self._asked:
            if name not in known and name not in names.values():
                raise unknown_metric(str(name))
            known.setdefault(name, next((key for key in shared if names[key] == name), ""))
            if not known[name]:
                raise InputError(
                    f"Not all of these have the same {name} scores. Add them with `rescore`."
                )
        return [known[name] for name in self._asked] + fresh[len(self._computed) :]
