"""The metrics. Each turns paired texts into a `Measure` for each of its scores."""
