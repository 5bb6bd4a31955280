"""Methods that train a network to write captions."""
