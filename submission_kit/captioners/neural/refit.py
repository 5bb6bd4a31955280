"""The refit: a second training, on all labelled studies, that serves the final predictions."""

from pathlib import Path

import msgspec

from submission_kit.captioners.base import Captioner, Labelled

REFIT_FOLDER = "final"


def fit_without_refit(captioner: Captioner, data: Labelled) -> Path:
    """Fill the captioner's folder as `refit=false` would, and return the folder for the refit.

    That goes through the model cache, so turning `refit` on repeats no training.
    """
    settings = msgspec.structs.replace(captioner.settings, refit=False)
    plain = type(captioner)(settings, captioner.context, captioner.folder, captioner.parents)
    captioner.context.fit(plain, data)
    folder = captioner.folder / REFIT_FOLDER
    folder.mkdir(exist_ok=True)
    return folder


def model_folder(captioner: Captioner, *, final: bool) -> Path:
    """The refit's folder for the final predictions, if there is one, and else the captioner's."""
    refit = captioner.folder / REFIT_FOLDER
    return refit if final and captioner.settings.refit and refit.is_dir() else captioner.folder
