"""Several runs, scored on the same references, with intervals, tests and controls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evaluator.choices import MAIN_SCORES, NOT_FOR_READING
from evaluator.comparison.controls import distinct_outputs, shuffled_score, verbatim_share
from evaluator.comparison.significance import LEVEL, intervals, paired_p_values
from evaluator.errors import InputError, first_few
from evaluator.files import StrPath
from evaluator.formats.caption_files import Captions, as_captions, one_line, read_captions
from evaluator.formats.ids import bare_id, in_order, repeated
from evaluator.results.folder import RECORD, RunFolder, read_run_folder
from evaluator.scoring import Scores, own_training, score
from evaluator.text.conventions import Training, training_reports

CONSTANT = "constant"


@dataclass(frozen=True)
class Estimate:
    """A score, its 95% interval, and its corrected p-value against each other row, by label."""

    value: float
    interval: tuple[float, float]
    p_values: dict[str, float]
    beats: tuple[str, ...]


@dataclass(frozen=True)
class Row:
    """One run. `shuffled` is its main score with the predictions moved between images."""

    label: str
    scores: dict[str, Estimate]
    distinct: int
    shuffled: float


@dataclass(frozen=True)
class Comparison:
    """`main` is the key of the ranking score. `verbatim` is None without training captions."""

    rows: tuple[Row, ...]
    main: str
    signature: str
    images: int
    seed: int
    notes: tuple[str, ...] = ()
    split: str | None = None
    verbatim: float | None = None


def compare(
    results: Sequence[StrPath],
    references: Captions | None = None,
    metric: str | None = None,
    text: str | None = None,
    *,
    split: str | None = None,
    training: Training | None = None,
    meteor: bool = True,
    seed: int = 0,
) -> Comparison:
    """Compare run folders, files of predictions, or both. A single one gets its interval.

    Run folders bring their own references, split, metric, text convention and training captions,
    and a row for the best constant caption. The arguments are those of `score`.
    """
    paths = [Path(result) for result in results]
    paths = [path.parent if path.name == RECORD else path for path in paths]
    if twice := repeated(str(path.resolve()) for path in paths):
        raise InputError(f"{first_few(twice)} is given more than once. Name each result once.")
    runs = {path: read_run_folder(path) for path in paths if path.is_dir()}
    folders = list(runs.values())

    split = split or _agreed([run.reported_split for run in folders], "--split")
    metric = metric or _agreed([run.metric for run in folders], "--metric") or "imageclef"
    if metric == "coco":
        text = text or _agreed([run.text for run in folders], "--text")
    if folders and split is None:
        raise InputError("These runs have no scored split. Give --split and --references.")
    truth = _common_references(references, folders, split, concepts=metric == "concepts")

    files = [runs[path].predictions(split or "") if path in runs else path for path in paths]
    predictions = dict(zip(_labels(paths, runs), files, strict=True))
    if folders and split:
        if folders[0].constant(split).exists():
            predictions.setdefault(CONSTANT, folders[0].constant(split))
        if training is None and folders[0].references("train").exists():
            training = folders[0].references("train")
    if training is None and references is not None:
        training = own_training(references, text)
    reports = None if training is None else training_reports(training)

    compared = compare_predictions(
        predictions, truth, metric, text, split=split, training=reports, meteor=meteor, seed=seed
    )
    notes = compared.notes
    if unreadable := [run.label for run in folders if not run.readable]:
        notes += (f"{', '.join(unreadable)}: {NOT_FOR_READING}",)
    if len({run.fingerprint for run in folders}) > 1:
        notes += ("These runs share their references, but their data sets differ otherwise.",)
    verbatim = None if reports is None else verbatim_share(truth.values(), reports)
    return replace(compared, notes=notes, verbatim=verbatim)


def compare_predictions(
    predictions: Mapping[str, Captions],
    references: Mapping[str, str],
    metric: str = "imageclef",
    text: str | None = None,
    *,
    split: str | None = None,
    training: Sequence[str] | None = None,
    meteor: bool = True,
    seed: int = 0,
) -> Comparison:
    """Compare predictions by label."""
    if not predictions:
        raise InputError("There is nothing to compare. Name at least one result.")
    references = dict(sorted(references.items()))  # So that the order of rows decides nothing.
    outputs = {}
    for label, given in predictions.items():
        captions, source = as_captions(given, "predictions", split, concepts=metric == "concepts")
        texts = in_order(captions, references, source, "the references")
        outputs[label] = dict(zip(references, texts, strict=True))

    scores: dict[str, Scores] = {}
    for label, output in outputs.items():
        scores[label] = score(output, references, metric, text, training=training, meteor=meteor)
        meteor = "meteor" in scores[label].measures  # Wait for a broken Java only once.
    *_, last = scores.values()
    estimates = {key: _estimates(scores, key, seed) for key in last.measures}
    rows = tuple(
        Row(
            label,
            {key: by_label[label] for key, by_label in estimates.items()},
            distinct_outputs(output.values()),
            shuffled_score(output, references, metric, text, training=training, seed=seed),
        )
        for label, output in outputs.items()
    )
    notes = tuple(dict.fromkeys(note for scored in scores.values() for note in scored.notes))
    return Comparison(
        rows, MAIN_SCORES[metric], last.signature, len(references), seed, notes, split
    )


def _estimates(scores: Mapping[str, Scores], key: str, seed: int) -> dict[str, Estimate]:
    measures = [scored.measures[key] for scored in scores.values()]
    values = {label: scored.values[key] for label, scored in scores.items()}
    estimates = {}
    tests = paired_p_values(measures, seed).tolist()
    for label, interval, row in zip(scores, intervals(measures, seed), tests, strict=True):
        p_values = {other: p for other, p in zip(scores, row, strict=True) if other != label}
        beats = [
            other for other, p in p_values.items() if p < LEVEL and values[other] < values[label]
        ]
        estimates[label] = Estimate(values[label], interval, p_values, tuple(beats))
    return estimates


def _agreed(settings: Sequence[str | None], option: str) -> str | None:
    if len(set(settings)) > 1:
        found = ", ".join(sorted({setting or "none" for setting in settings}))
        raise InputError(f"These runs were scored differently ({found}). Choose one with {option}.")
    return settings[0] if settings else None


def _common_references(
    given: Captions | None, folders: Sequence[RunFolder], split: str | None, concepts: bool
) -> Mapping[str, str]:
    sources = [] if given is None else [as_captions(given, "references", split, concepts=concepts)]
    for run in folders:
        path = run.references(split or "")
        if path.exists():
            sources.append((read_captions(path), str(path)))
        elif given is None:
            raise InputError(
                f"{run.path} has no references for {split!r}. "
                "Choose another --split, or give them with --references."
            )
    if not sources:
        raise InputError("Plain prediction files need their references. Give --references FILE.")
    first, authority = sources[0]
    for other, source in sources[1:]:
        if _wording(other) != _wording(first):
            raise InputError(
                f"The references differ between {authority} and {source}, so the scores are "
                "not comparable. Compare runs on the same data set and split."
            )
    return first


def _wording(references: Mapping[str, str]) -> dict[str, str]:
    """References as a run folder stores them."""
    return {bare_id(image): one_line(text) for image, text in references.items()}


def _labels(paths: Sequence[Path], runs: Mapping[Path, RunFolder]) -> list[str]:
    """A run's label or a file's name, or the path where two would be called the same."""
    names = [runs[path].label if path in runs else path.stem for path in paths]
    return [
        f"{name} ({path})" if names.count(name) > 1 else name
        for name, path in zip(names, paths, strict=True)
    ]
