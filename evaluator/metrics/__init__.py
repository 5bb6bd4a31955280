"""One module per metric. Each turns paired texts into a `Measure`."""
