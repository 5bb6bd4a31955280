"""Choosing settings on dev or by cross-validation, and writing the winner as a definition."""

import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from numpy.linalg import LinAlgError

from evaluator.errors import InputError
from evaluator.files import atomic_path
from evaluator.results.folder import RunFiles
from submission_kit.datasets.dataset import Dataset
from submission_kit.datasets.opening import open_dataset
from submission_kit.definitions.catalogue import locate, shipped
from submission_kit.definitions.paths import definitions_from, shortened
from submission_kit.definitions.search_space import Range, SearchSpace
from submission_kit.pipeline.data import Data
from submission_kit.pipeline.evaluate import Evaluation, evaluate
from submission_kit.pipeline.folders import results_folder
from submission_kit.pipeline.options import Options
from submission_kit.pipeline.plan import Plan, make_plan
from submission_kit.pipeline.system import System
from submission_kit.pipeline.work import embed_all
from submission_kit.progress import note

if TYPE_CHECKING:
    import pandas as pd

MOST_TRIES = 10_000

Values = dict[str, Any]


@dataclass(frozen=True)
class Try:
    """One choice of settings, with its evaluation or with why it has none."""

    settings: Values
    evaluation: Evaluation | None
    failure: str = ""

    @property
    def score(self) -> float:
        return self.evaluation.score if self.evaluation else -math.inf


@dataclass(frozen=True)
class Sweep:
    """`tries` is best first, and the earlier wins a tie. `definition` is the winner's file."""

    tries: tuple[Try, ...]
    definition: Path

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(
            one.settings
            | {
                "score": one.evaluation and one.evaluation.score,
                "deviation": one.evaluation and one.evaluation.deviation,
                "failure": one.failure,
            }
            for one in self.tries
        )

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False)


def sweep(
    name: str | Path,
    space: SearchSpace,
    data: str | Path | Dataset = "demo",
    out: str | Path | None = None,
    *,
    budget: int | None = None,
    folds: int | None = None,
    options: Options | None = None,
    cluster: str | None = None,
) -> Sweep:
    """Try settings of a run without touching test. After a kill, the same call goes on.

    Args:
        name: One of the kit's runs, or the path of a definition.
        space: For each setting, a list of values or a `Range`.
        data: A data set or its folder.
        out: The folder for the scores and the winner. By default, `out/<data set>/<run>-sweep`.
        budget: Let Optuna choose this many tries. By default, every combination is tried.
        folds: Score by cross-validation over cases, in this many folds. By default, on dev.
        options: What all tries share, such as other settings, the seed and the split.
        cluster: The address of a Ray cluster, which takes several tries at once.
    """
    _check(space, budget, folds)
    dataset = data if isinstance(data, Dataset) else open_dataset(data)
    runner = _Runner(name, replace(dataset, test=()), options or Options(), out, folds, cluster)
    if budget is None:
        grid = itertools.product(*space.values())  # type: ignore[arg-type]
        tries = runner.run([dict(zip(space, values, strict=True)) for values in grid])
    else:
        tries = _search(space, budget, runner)
    tries.sort(key=lambda one: -one.score)
    if tries[0].evaluation is None:
        raise InputError(f"No try could be scored. The first failed so: {tries[0].failure}")
    return Sweep(tuple(tries), runner.write_definition(tries[0]))


def _check(space: SearchSpace, budget: int | None, folds: int | None) -> None:
    lists = [values for values in space.values() if not isinstance(values, Range)]
    if not space or any(isinstance(values, str) or not len(values) for values in lists):
        raise InputError("Give each setting a list of values to try, as in --try k=1,3,5.")
    if budget is None and len(lists) < len(space):
        raise InputError("A range has too many values for a grid. Give a --budget of tries.")
    if not 1 <= (math.prod(map(len, lists)) if budget is None else budget) <= MOST_TRIES:
        raise InputError(f"A sweep has 1 to {MOST_TRIES:,} tries. Give a --budget within that.")
    if folds is not None and folds < 2:
        raise InputError("Cross-validation needs at least 2 folds.")


class _Runner:
    """Evaluates choices of settings, here or on a cluster."""

    def __init__(
        self,
        name: str | Path,
        dataset: Dataset,
        options: Options,
        out: str | Path | None,
        folds: int | None,
        address: str | None,
    ) -> None:
        self.file, self.options, self.folds = locate(str(name)), options, folds
        self.data = Data(dataset)
        self.folder = Path(out or results_folder(self.data.identity) / f"{self.file.stem}-sweep")
        self.cluster = None
        if address:
            from submission_kit.pipeline.cluster import Cluster

            self.cluster = Cluster(address)

    @property
    def tries_at_once(self) -> int:
        return self.cluster.slots() if self.cluster else 1

    def run(self, choices: Sequence[Values]) -> list[Try]:
        work = (self.folder / "tries").absolute()
        calls = [(values, self._plan(values), work, self.folds) for values in choices]
        if self.cluster is None:
            return list(itertools.starmap(_attempt, calls))
        for plan in (plan for _, plan, *_ in calls if isinstance(plan, Plan)):
            embed_all(System.of(plan, RunFiles(work), workers=self.cluster), plan)
        return self.cluster.map(_attempt, calls)

    def write_definition(self, best: Try) -> Path:
        """No file is replaced: the user may have edited an earlier winner."""
        plan = self._plan(best.settings)
        assert isinstance(plan, Plan) and best.evaluation
        where = f"in {self.folds}-fold cross-validation" if self.folds else "on dev"
        score = f"{best.evaluation.title} {100 * best.score:.2f} {where} of {plan.dataset.name}"
        settings = plan.graph.values(plan.options.overrides)
        is_shipped = self.file in shipped().values()
        content = msgspec.toml.encode(
            {
                "description": f"{self.file.stem}, tuned to {score}",
                "extends": self.file.stem
                if is_shipped
                else os.path.relpath(self.file, self.folder),
                "split": plan.split,
                "split_seed": plan.split_seed,
                "settings": definitions_from(self.folder, settings),
            }
        )
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        paths = (self.folder / f"{self.file.stem}-tuned{ending}.toml" for ending in endings)
        path = next(path for path in paths if not path.exists() or path.read_bytes() == content)
        with atomic_path(path) as temporary:
            temporary.write_bytes(content)
        return path

    def _plan(self, values: Values) -> Plan | InputError:
        options = replace(self.options, overrides={**self.options.overrides, **values})
        try:
            return make_plan(self.file, self.data, options)
        except InputError as error:  # Some combinations of a grid may be impossible.
            return error


def _attempt(values: Values, plan: Plan | InputError, work: Path, folds: int | None) -> Try:
    shown = ", ".join(f"{key}={shortened(value)}" for key, value in values.items())
    try:
        if isinstance(plan, InputError):
            raise plan
        evaluation = evaluate(plan, work, folds)
    except (InputError, ArithmeticError, LinAlgError) as error:
        note(f"{shown}: failed. {error}")
        return Try(values, None, str(error))
    note(f"{shown}: {evaluation.title} {100 * evaluation.score:.2f}")
    return Try(values, evaluation)


def _search(space: SearchSpace, budget: int, runner: _Runner) -> list[Try]:
    """Optuna's tree-structured Parzen estimator. It is seeded, so a rerun meets stored scores."""
    import optuna

    def suggested(trial: optuna.Trial, key: str, values: Sequence[Any] | Range) -> Any:
        if not isinstance(values, Range):
            return values[trial.suggest_categorical(key, range(len(values)))]
        if isinstance(values.low, int) and isinstance(values.high, int):
            return trial.suggest_int(key, values.low, values.high, log=values.log)
        value = trial.suggest_float(key, values.low, values.high, log=values.log)
        return min(max(float(f"{value:.3g}"), values.low), values.high)

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=runner.options.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)

    tries: dict[str, Try] = {}
    for done in range(0, budget, runner.tries_at_once):
        trials = [study.ask() for _ in range(min(runner.tries_at_once, budget - done))]
        choices = [{key: suggested(trial, key, space[key]) for key in space} for trial in trials]
        new = {repr(values): values for values in choices if repr(values) not in tries}
        tries.update(zip(new, runner.run(list(new.values())), strict=True))
        for trial, values in zip(trials, choices, strict=True):
            study.tell(trial, tries[repr(values)].score)
    return list(tries.values())
