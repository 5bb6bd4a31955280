"""Methods that answer with the caption of a similar labelled image."""
