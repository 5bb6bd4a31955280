"""cp19's five encoders in timm, channels-last and bfloat16: the fastest peer.

`benchmarks.embedding --timm PYTHON` runs this file in an environment that has PyTorch. It reads a
JSON list of JPEG files from standard input.
"""

import json
import sys
import time

started = time.perf_counter()

import numpy as np  # noqa: E402
import timm  # noqa: E402
import torch  # noqa: E402
from PIL import Image  # noqa: E402

BATCH = 16
SIZES = {
    "densenet121": 224,
    "densenet201": 224,
    "inception_v3": 299,
    "inception_resnet_v2": 299,
    "legacy_xception": 299,
}

paths, warm = json.load(sys.stdin), 0.0
for name, size in SIZES.items():
    model = timm.create_model(name, num_classes=0).eval()
    model = model.to(torch.bfloat16, memory_format=torch.channels_last)
    with torch.inference_mode():
        model(torch.zeros(BATCH, size, size, 3, dtype=torch.bfloat16).permute(0, 3, 1, 2))
        ready = time.perf_counter()
        for start in range(0, len(paths), BATCH):
            images = (Image.open(path).convert("RGB") for path in paths[start : start + BATCH])
            pixels = np.stack([image.resize((size, size), Image.NEAREST) for image in images])
            model((torch.from_numpy(pixels).to(torch.bfloat16) / 127.5 - 1).permute(0, 3, 1, 2))
        warm += time.perf_counter() - ready
print(json.dumps({"seconds": time.perf_counter() - started, "warm": warm}))
