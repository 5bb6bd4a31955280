"""The optional parts of the kit, and the message for one that is not installed."""

from importlib.util import find_spec

from evaluator.errors import InputError

EXTRAS = {"cluster": "ray", "int8": "nncf"}


def require_extra(extra: str, option: str) -> None:
    if find_spec(EXTRAS[extra]) is None:
        raise InputError(
            f"{option} needs {EXTRAS[extra]}. Install it with `make install`, "
            f"or with `pip install '.[{extra}]'` in the kit's folder."
        )
