"""Methods that choose among the captions of other runs."""
