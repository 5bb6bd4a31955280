"""The commands `score`, `validate` and `compare`. Each imports its work only when it runs."""
