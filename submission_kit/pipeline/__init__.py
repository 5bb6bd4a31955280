"""From a definition and a data set to predictions, scores and a record."""
