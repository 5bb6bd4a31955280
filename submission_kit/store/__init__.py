"""The content-addressed cache. Writes are atomic, and deleting it loses only time."""
