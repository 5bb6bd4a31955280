"""Medical image captioning runs, from a data set to a file that is ready to upload."""

import os
import sys

# Medical data stays on the machine. Importing OpenVINO sends a usage event unless the import of
# its telemetry package fails, which a None entry here makes it do.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
