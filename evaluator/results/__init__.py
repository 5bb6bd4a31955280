"""A finished run on disk: the layout of its folder, its record and its stored scores."""
