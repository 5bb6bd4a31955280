"""Stored results, laid out for people."""
