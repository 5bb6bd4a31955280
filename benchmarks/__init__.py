"""Timings beside their peers. Run them on a quiet machine."""
