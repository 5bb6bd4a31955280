"""The optional parts of the kit, and the message for one that is not installed."""

from importlib.util import find_spec

from evaluator.errors import InputError

# Each extra, and a module that only it installs.
EXTRAS = {"cluster": "ray", "dicom": "libjpeg", "int8": "nncf", "meteor": "pycocoevalcap"}


def has_extra(extra: str) -> bool:
    return find_spec(EXTRAS[extra]) is not None


def require_extra(extra: str, option: str) -> None:
    if not has_extra(extra):
        raise InputError(
            f"{option} needs {EXTRAS[extra]}. Install it with `make install`, "
            f"or with `pip install '.[{extra}]'` in the kit's folder."
        )
