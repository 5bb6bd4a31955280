"""Text in, numbers out."""

__version__ = "0.1.0"
