"""Captioning new images with a finished run."""

from collections.abc import Sequence
from pathlib import Path

from evaluator.errors import InputError, first_few
from evaluator.files import StrPath
from evaluator.formats.ids import bare_id
from evaluator.results.record import Result, read_result
from evaluator.results.scores import selection_metric
from evaluator.user_code import is_user_code, source_file
from submission_kit.captioners.base import Context, Prediction
from submission_kit.datasets.dataset import Views
from submission_kit.datasets.inventory import take_inventory
from submission_kit.definitions.graph import Node
from submission_kit.pipeline.pictures import Picture, as_files
from submission_kit.pipeline.pretrained import as_recorded
from submission_kit.pipeline.system import System
from submission_kit.vision.feature_bank import FeatureBank


def caption(
    folder: StrPath,
    studies: Picture | Sequence[Picture | Sequence[Picture]],
    *,
    prefix: str | None = None,
    trust_code: bool = False,
) -> list[Prediction]:
    """Caption each study as the run in `folder` captioned its test set.

    Args:
        folder: A finished run's folder.
        studies: Each is an image's path or a PIL image, or a sequence of them for several views.
        prefix: The beginning of a caption, for the run to continue.
        trust_code: Allow a run with a user's own method, whose code then runs.
    """
    result = read_result(Path(folder))
    nodes = stored_nodes(result, trust_code)
    result.require_whole(thorough=True)
    with as_files(studies) as views:
        if not views:
            return []
        system = _restored(result, nodes, views)
        system.embed(views)
        if prefix is None:
            return system.predict(views, final=True)
        if (continued := system.root.complete(views, prefix)) is None:
            raise InputError(
                f"{result.record.label} cannot continue a text. Use a run that generates "
                "captions, such as `captions`."
            )
        return continued


def stored_nodes(result: Result, trust_code: bool) -> dict[str, Node]:
    """The run's methods. No code that the folder brings or names runs without `trust_code`."""

    def require_trust(*names: str) -> None:
        if not trust_code and (code := list(filter(is_user_code, names))):
            raise InputError(
                f"{result.folder} uses code that is not the kit's ({first_few(code)}), and would "
                "run it. If you trust where the folder came from, pass --trust-code."
            )

    require_trust(result.record.metric)
    nodes = {}
    for name, step in result.record.definition.items():
        require_trust(step.method)
        method = step.method
        if source_file(method):
            method = f"{result.files.code(name)}:{method.rpartition(':')[2]}"
        nodes[name] = Node.restored(name, method, step.task, step.settings, step.parents)
        metrics = nodes[name].settings.user_metrics()
        require_trust(*metrics)
        is_live = metrics or (is_user_code(method) and not source_file(method))
        if is_live and nodes[name].version != step.version:
            raise InputError(
                f"The code of {first_few([step.method, *metrics])} has changed since "
                f"{result.record.label} was run. Put the old code back, or run it again."
            )
    return nodes


def _restored(result: Result, nodes: dict[str, Node], studies: Sequence[Views]) -> System:
    record = result.record
    inventory = take_inventory(image for views in studies for image in views)
    inventory.require_all()
    sources = [source for node in nodes.values() for source in node.settings.sources_to_predict()]
    weights = {} if record.trial else {source: as_recorded(source, record) for source in sources}
    bank = FeatureBank(inventory.digests, weights, record.precision)
    bank.reduces_jpegs = bool(record.request)  # Runs of format 1 decoded every JPEG whole.
    context = Context(
        bank=bank,
        weights=weights,
        seed=record.seed,
        precision=record.precision,
        selection=selection_metric(record).with_options(meteor=False),
        edition=record.dataset.edition,
        ids={image: bare_id(views[0].name) for views in studies for image in views},
    )
    return System(nodes, context, result.files, record.trial)
