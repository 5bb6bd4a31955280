"""From a definition's `method` and `[settings]` to a class and its checked settings."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import msgspec

from evaluator.errors import InputError
from evaluator.user_code import is_user_code, load_class
from submission_kit import captioners, concepts
from submission_kit.captioners.base import Captioner, Settings
from submission_kit.definitions.catalogue import suggestion

# A name in both tables, such as `vote`, is one idea in the form that each task needs.
PACKAGES = {"captions": captioners, "concepts": concepts}


def tasks_of(method: str) -> list[str]:
    """The tasks that `method` can answer."""
    if is_user_code(method):
        return [load_class(method, Captioner).task]
    if tasks := [task for task, package in PACKAGES.items() if method in package.METHODS]:
        return tasks
    known = sorted({name for package in PACKAGES.values() for name in package.METHODS})
    raise InputError(
        f"Unknown method {method!r}.{suggestion(method, known)} `method` must be one of: "
        f"{', '.join(known)}; or your own, as mine.py:Class or package.module:Class."
    )


def method_type(method: str, task: str) -> type[Captioner]:
    if task not in tasks_of(method):
        raise InputError(f"The method {method} does not answer the task {task}.")
    if is_user_code(method):
        return load_class(method, Captioner)
    package = PACKAGES[task]
    module, name = package.METHODS[method].split(":")
    is_absolute = module.startswith("submission_kit.")
    return getattr(import_module(module if is_absolute else f"{package.__name__}.{module}"), name)


def checked_settings(name: str, kind: type[Settings], given: Mapping[str, Any]) -> Settings:
    known = list(kind.__struct_fields__)
    current = {key: value for key, value in given.items() if key not in kind.retired}
    for key in current:
        if key not in known:
            raise InputError(
                f"{name} has no setting {key!r}.{suggestion(key, known)} "
                f"Its settings are: {', '.join(known) or 'none'}."
            )
    try:
        settings = msgspec.convert(current, kind)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{name}: {str(error).replace('$.', '')}. `submission-kit show` prints the settings."
        ) from error
    return settings
