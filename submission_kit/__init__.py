"""Medical image captioning runs, from a data set to a file that is ready to upload."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

# Medical data stays on the machine. Importing OpenVINO sends a usage event unless the import of
# its telemetry package fails, which a None entry here makes it do. Keras may import it at any time.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_HOMES = {
    "Options": "submission_kit.pipeline.options",
    "Range": "submission_kit.definitions.search_space",
    "Result": "evaluator.results.record",
    "audit": "submission_kit.datasets.audit",
    "caption": "submission_kit.pipeline.caption",
    "open_dataset": "submission_kit.datasets.opening",
    "package": "submission_kit.packager",
    "read_result": "evaluator.results.record",
    "rescore": "submission_kit.pipeline.rescore",
    "run": "submission_kit.pipeline.run",
    "submission": "submission_kit.pipeline.submission",
    "sweep": "submission_kit.pipeline.sweep",
    "write_report": "submission_kit.report.page",
}
__all__ = [
    "Options",
    "Range",
    "Result",
    "audit",
    "caption",
    "open_dataset",
    "package",
    "read_result",
    "rescore",
    "run",
    "submission",
    "sweep",
    "write_report",
]

if TYPE_CHECKING:
    from evaluator.results.record import Result, read_result
    from submission_kit.datasets.audit import audit
    from submission_kit.datasets.opening import open_dataset
    from submission_kit.definitions.search_space import Range
    from submission_kit.packager import package
    from submission_kit.pipeline.caption import caption
    from submission_kit.pipeline.options import Options
    from submission_kit.pipeline.rescore import rescore
    from submission_kit.pipeline.run import run
    from submission_kit.pipeline.submission import submission
    from submission_kit.pipeline.sweep import sweep
    from submission_kit.report.page import write_report
else:

    def __getattr__(name: str) -> object:
        """Import on first use, so that `--help` never waits for NumPy."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
