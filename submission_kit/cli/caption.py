"""The command that captions new images with a finished run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.choices import NOT_FOR_READING
from evaluator.cli.common import PATH, echo_notes
from evaluator.errors import InputError

if TYPE_CHECKING:
    from submission_kit.captioners.base import Prediction


@click.command()
@click.argument("folder", metavar="RUN_DIR", type=PATH)
@click.argument("images", metavar="IMAGE...", type=PATH, nargs=-1, required=True)
@click.option("--study", is_flag=True, help="The images are views of one study, frontal first.")
@click.option("--prefix", metavar="TEXT", help="The beginning of a caption, to be continued.")
@click.option("--names", is_flag=True, help="Show concepts by name, with their probabilities.")
@click.option("--trust-code", is_flag=True, help="Allow a run's own method file to be executed.")
@click.option("--json", "as_json", is_flag=True, help="With confidence and neighbours.")
def caption(
    folder: Path,
    images: tuple[Path, ...],
    study: bool,
    prefix: str | None,
    names: bool,
    trust_code: bool,
    as_json: bool,
) -> None:
    """Caption images, or folders of them, with a finished run.

    \b
    Example:
      submission-kit caption out/demo/cp4 scan.jpg
    """
    import json

    import msgspec

    from evaluator.formats.ids import image_files
    from evaluator.results.record import read_result
    from evaluator.text.inert import printable
    from submission_kit.pipeline.caption import caption as caption_studies
    from submission_kit.pipeline.outputs import concept_names

    files = []
    for path in images:
        if not (found := image_files(path) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no images.")
        files += found
    studies = [files] if study else [[file] for file in dict.fromkeys(files)]
    result = read_result(folder)
    predictions = caption_studies(folder, studies, prefix=prefix, trust_code=trust_code)
    echo_notes([f"Captions by {result.record.label}, for research and not for diagnosis."])
    echo_notes([] if result.record.readable else [NOT_FOR_READING])
    known = concept_names(result)
    for name, views, prediction in zip(_ids(studies), studies, predictions, strict=True):
        if as_json:
            row = {"images": list(map(str, views)), **msgspec.to_builtins(prediction)}
            if known and prediction.concepts:
                row["names"] = {cui: known[cui] for cui in prediction.concepts if cui in known}
            click.echo(json.dumps(row))
        else:
            click.echo(
                printable(f"{name}\t{_named(prediction, known) if names else prediction.text}")
            )


def _ids(studies: Sequence[Sequence[Path]]) -> list[str]:
    """Each study's id, or its path where two files would give the same one."""
    from evaluator.formats.ids import bare_id

    ids = [bare_id(views[0].name) for views in studies]
    uses = Counter(ids)
    return [
        str(views[0]) if uses[name] > 1 else name for name, views in zip(ids, studies, strict=True)
    ]


def _named(prediction: Prediction, names: Mapping[str, str]) -> str:
    concepts = (prediction.concepts or {}).items()
    listed = (f"{cui} {f'({names[cui]}) ' if cui in names else ''}{p:.2f}" for cui, p in concepts)
    return "; ".join(listed) or prediction.text
