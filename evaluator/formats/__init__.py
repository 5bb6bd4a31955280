"""Reading and writing the files that hold ids, captions and concepts."""
