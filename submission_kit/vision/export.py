"""Exporting encoders to OpenVINO. It runs as a child process, to give TensorFlow's memory back."""

import json
import sys
from functools import partial
from pathlib import Path

from evaluator.errors import InputError
from submission_kit.store.folders import ensure_entry

MODEL_FILE = "encoder.xml"
USER_MISTAKE = 2


def export(name: str, weights: str, patches: bool, folder: Path) -> None:
    import keras

    from submission_kit.vision.models import build_encoder

    model = build_encoder(name, Path(weights), patches=patches)
    one_image = keras.InputSpec(shape=(1, *model.input_shape[1:]), dtype="float32")
    model.export(str(folder / MODEL_FILE), "openvino", verbose=False, input_signature=[one_image])
    keras.backend.clear_session()


if __name__ == "__main__":
    try:
        for *encoder, entry in json.load(sys.stdin):
            ensure_entry(Path(entry), partial(export, *encoder))
    except (InputError, OSError) as error:
        print(error)
        sys.exit(USER_MISTAKE)
