"""Folders as people have them, turned into one `Dataset` type."""
