"""Running an image encoder quickly, on a CPU or a GPU."""
