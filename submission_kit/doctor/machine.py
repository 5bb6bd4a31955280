"""The devices, extras, weights and disk space of this machine. Nothing is downloaded."""

import platform
import shutil

from evaluator import __version__
from evaluator.errors import InputError
from submission_kit import hardware
from submission_kit.definitions.catalogue import shipped
from submission_kit.definitions.graph import resolve_graph
from submission_kit.extras import EXTRAS, has_extra
from submission_kit.metrics.alignscore import AlignScore
from submission_kit.metrics.bertscore import BERTScore
from submission_kit.metrics.bleurt import BLEURT
from submission_kit.metrics.chexbert import CheXbert
from submission_kit.store.cache import SECTIONS, cache_root, free_space, section_size
from submission_kit.store.weights import is_present
from submission_kit.vision.runtime.engines import choose_engine, cores


def describe_machine() -> dict[str, str]:
    device = hardware.describe()
    used = sum(map(section_size, SECTIONS))
    runs = {name: _has_weights(name) for name in shipped()}
    models = (BERTScore, BLEURT, AlignScore, CheXbert)
    facts = {
        "Kit": f"{__version__}, on Python {platform.python_version()}",
        "Computes on": f"{device['device']} ({device['name']}), with {cores()} CPU cores",
        "Not used": device.get("unused", ""),
        "Encoders run by": choose_engine("float32", hardware.has_gpu),
        "Extras": _split({extra: has_extra(extra) for extra in EXTRAS}, "installed", "missing"),
        "Java": "found" if shutil.which("java") else "missing; only METEOR needs it",
        "Runs' weights": _split(runs, "here", "to download"),
        "Metrics' models": _split(
            {metric.name: is_present(metric.official.source) for metric in models},
            "here",
            "to download",
        ),
        "Cache": f"{cache_root()}: {used / 1e9:.1f} GB used, "
        f"{free_space(cache_root()) / 1e9:.1f} GB free",
    }
    return {title: fact for title, fact in facts.items() if fact}


def _has_weights(run: str) -> bool | None:
    """None for a run that needs none, or that needs settings from its user first."""
    try:
        nodes = resolve_graph(run).nodes.values()
    except InputError:
        return None
    sources = [source for node in nodes for source in node.settings.sources()]
    return all(map(is_present, sources)) if sources else None


def _split(found: dict[str, bool] | dict[str, bool | None], yes: str, no: str) -> str:
    groups = {yes: True, no: False}.items()
    names = {title: [name for name in found if found[name] is state] for title, state in groups}
    return "\n".join(f"{title}: {', '.join(listed)}" for title, listed in names.items() if listed)
