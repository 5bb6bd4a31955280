"""A run's methods as objects: built parents first, fitted, and asked for predictions."""

import time
from collections.abc import Mapping, Sequence

import msgspec

from evaluator.errors import InputError
from evaluator.metrics.base import MetricOptions
from evaluator.metrics.registry import find_metric
from evaluator.results.folder import RunFiles
from submission_kit.captioners.base import Captioner, Context, Labelled, Prediction
from submission_kit.datasets.dataset import Views
from submission_kit.datasets.splits import Partition, case_groups
from submission_kit.datasets.tasks import TASKS
from submission_kit.definitions.graph import Node
from submission_kit.pipeline.data import content_of
from submission_kit.pipeline.model_cache import ModelCache
from submission_kit.pipeline.plan import Plan
from submission_kit.pipeline.trial import toy_context, toy_nodes
from submission_kit.store import keys
from submission_kit.vision.feature_bank import FeatureBank
from submission_kit.vision.runtime.embedding import Workers

CONTROL_METHOD = "constant"


class System:
    """A run's captioners and its control, which gives every image the same answer."""

    def __init__(
        self, nodes: Mapping[str, Node], context: Context, files: RunFiles, trial: bool
    ) -> None:
        if trial:
            nodes, context = toy_nodes(nodes), toy_context(context)
        self.context = context
        self.captioners: dict[str, Captioner] = {}
        for name, node in nodes.items():
            parents = {
                spelling: self.captioners[parent] for spelling, parent in node.parents.items()
            }
            self.captioners[name] = node.kind(node.settings, context, files.model(name), parents)
        *_, root = nodes.values()
        self.root = self.captioners[root.name]
        self.task = TASKS[root.task](context.edition)
        control = Node.restored(CONTROL_METHOD, CONTROL_METHOD, root.task, {}, {})
        self.control = control.kind(control.settings, context, files.control_model, {})

    @classmethod
    def of(
        cls, plan: Plan, files: RunFiles, *, refresh: bool = False, workers: Workers | None = None
    ) -> System:
        """With `refresh`, no fitted model is taken from the cache."""
        options, dataset = plan.options, plan.dataset
        ids = {image: study.id for study in dataset.studies for image in study.images}
        # METEOR starts Java, and no run is selected by it.
        rules = MetricOptions(edition=dataset.edition, text=dataset.text, meteor=False)
        context = Context(
            bank=FeatureBank(plan.digests, plan.weights, options.precision, workers),
            weights=plan.weights,
            seed=options.seed,
            precision=options.precision,
            selection=find_metric(dataset.metric, rules),
            edition=dataset.edition,
            ids=ids,
            fit=ModelCache(files, refresh).fit,
        )
        system = cls(plan.graph.nodes, context, files, options.trial)
        system.context.bank.ids = ids
        return system

    def embed(self, studies: Sequence[Views]) -> None:
        """Put the features of all methods in the cache, decoding each image once."""
        specs = [spec for method in self.captioners.values() for spec in method.settings.features()]
        self.context.bank.prepare(specs, [image for views in studies for image in views])

    def fit(self, parts: Partition, *, final: bool = True) -> dict[str, float]:
        """Learn from all but the test studies, and return the seconds that each method took."""
        context, sets = self.context, (parts.train, parts.dev, parts.val)
        contents = [[content_of(study, context.bank.digests) for study in part] for part in sets]
        cases, selection = case_groups(parts.learnable("test")), context.selection.signature
        key = keys.data_key((contents, cases, final), context.seed, context.precision, selection)
        data, seconds = Labelled(*sets, key, final), {}
        for name, captioner in self.captioners.items():
            started = time.perf_counter()
            context.fit(captioner, data)
            seconds[f"fit {name}"] = time.perf_counter() - started
        context.fit(self.control, data)
        return seconds

    def predict(self, studies: Sequence[Views | None], *, final: bool) -> list[Prediction]:
        """The control answers for a study that is None, and in place of a blank caption."""
        seen = [views for views in studies if views is not None]
        made = self.root.predict(seen, final=final) if seen else []
        if len(made) != len(seen):
            raise InputError(
                f"{type(self.root).__name__}.predict gave {len(made):,} predictions "
                f"for {len(seen):,} studies."
            )
        answers = iter(map(self._written, made))
        predictions = [None if views is None else next(answers) for views in studies]
        if all(predictions):
            return [prediction for prediction in predictions if prediction]
        stand_in = msgspec.structs.replace(self.constant(), fallback=True)
        return [prediction or stand_in for prediction in predictions]

    def constant(self) -> Prediction:
        """The control's one answer."""
        (prediction,) = self.control.predict([()], final=False)
        return self._written(prediction) or prediction

    def _written(self, prediction: Prediction) -> Prediction | None:
        text = self.task.written(prediction.text)
        usable = text or self.task.takes_blanks
        return msgspec.structs.replace(prediction, text=text) if usable else None
