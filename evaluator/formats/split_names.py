"""What people call the training, validation and test sets."""

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_name(name: str) -> str:
    """`train`, `val` or `test` for any of their synonyms, and any other name in lower case.

    `dev` is no synonym: it means validation to some, and all labelled images to ImageCLEF.
    """
    name = name.strip().lower()
    return SPLIT_NAMES.get(name, name)
