"""Medical image captioning runs, from a data set to a file that is ready to upload."""

import os
import sys
from importlib import import_module
from typing import Any

# Medical data stays on the machine. Importing OpenVINO sends a usage event unless the import of
# its telemetry package fails, which a None entry here makes it do.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# Imported on first use, so that `--help` never waits for NumPy.
_HOMES = {
    "audit": "datasets.audit",
    "caption": "pipeline.captioning",
    "open_dataset": "datasets.opening",
    "package": "packager",
    "read_result": "pipeline.running",
    "run": "pipeline.running",
    "write_report": "report.page",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
